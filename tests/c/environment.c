/* What a program can ask before Init, between Init and Finalize, and after. */
#include "hint.h"

#include <pthread.h>
#include <unistd.h>

static void expect_state(int initialized, int finalized)
{
    int flag, major, minor, length;
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&flag);
    CHECK_EQ(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQ(flag, finalized);
    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    MPI_Get_library_version(version, &length);
    CHECK_STR(version, "mpir " MPIR_VERSION);
    CHECK_EQ(length, strlen(version));
    MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#else
    CHECK(major == -1 && minor == -1);
#endif
}

static void abi(void)
{
    MPI_Info info;
    short yes = -1, no = -1;
    int is_set;
    MPI_Abi_get_info(&info);
    expect_hint(info, "mpi_aint_size", "8");
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
#ifndef MPI_ABI_VERSION
    CHECK_EQ(info, MPI_INFO_NULL);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_logical_size", "4");
    MPI_Info_set(info, "mpi_integer_size", "8");
    MPI_Info_set(info, "mpi_real_size", "4");
    MPI_Info_set(info, "mpi_double_precision_size", "8");
    MPI_Info_set(info, "mpi_real8_supported", "true");
    CHECK_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Info_set(info, "mpi_integer_size", "4");
    CHECK_EQ(MPI_Abi_set_fortran_info(info), MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
#endif
    expect_hint(info, "mpi_logical_size", "4");
    expect_hint(info, "mpi_real8_supported", "true");
    CHECK_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &is_set);
    CHECK(is_set && yes == 1 && no == 0);
    CHECK_CLASS(MPI_Abi_set_fortran_booleans(sizeof yes, &no, &yes), MPI_ERR_ABI);
}

static void memory(void)
{
    MPI_Info info;
    char *base;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(100, info, &base);
    MPI_Info_free(&info);
    CHECK_EQ((MPI_Aint)base % 65536, 0);
    memset(base, 1, 100);
    CHECK_EQ(MPI_Free_mem(base), MPI_SUCCESS);
    CHECK_ERROR(MPI_Free_mem(base), MPI_ERR_BASE, "MPI_Free_mem: base is 0x");
    CHECK_EQ(MPI_Alloc_mem(0, MPI_INFO_NULL, &base), MPI_SUCCESS);
    CHECK_EQ(MPI_Free_mem(base), MPI_SUCCESS);
    CHECK_CLASS(MPI_Alloc_mem((MPI_Aint)1 << 62, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    CHECK_ERROR(MPI_Alloc_mem(-1, MPI_INFO_NULL, &base), MPI_ERR_ARG, "size is -1");
}

static void clock_and_name(void)
{
    char name[MPI_MAX_PROCESSOR_NAME];
    int length;
    double before = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() - before >= 0.002);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
    MPI_Get_processor_name(name, &length);
    CHECK(length > 0 && length == (int)strlen(name));
    CHECK_EQ(MPI_Pcontrol(1, "anything", 2.5), MPI_SUCCESS);
}

static void *ask_if_main(void *flag)
{
    MPI_Is_thread_main(flag);
    return NULL;
}

static void threads(void)
{
    pthread_t other;
    int level, is_main;
    MPI_Query_thread(&level);
    CHECK_EQ(level, MPI_THREAD_SERIALIZED);
    ask_if_main(&is_main);
    CHECK_EQ(is_main, 1);
    pthread_create(&other, NULL, ask_if_main, &is_main);
    pthread_join(other, NULL);
    CHECK_EQ(is_main, 0);
}

#define ROUND_TRIP(to, from, handle) CHECK_EQ(from(to(handle)), handle)
#ifdef MPI_ABI_VERSION
#define CONVERT(Kind, handle) ROUND_TRIP(MPI_##Kind##_toint, MPI_##Kind##_fromint, handle)
#else
#define CONVERT(Kind, handle) \
    ROUND_TRIP(MPI_##Kind##_toint, MPI_##Kind##_fromint, handle); \
    ROUND_TRIP(MPI_##Kind##_c2f, MPI_##Kind##_f2c, handle)
#endif

static void conversions(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, comm, &request);
    CONVERT(Comm, comm);
    CONVERT(Request, request);
    CONVERT(Type, MPI_DOUBLE_INT);
    CONVERT(Group, MPI_GROUP_EMPTY);
    CONVERT(Op, MPI_SUM);
    CONVERT(Info, MPI_INFO_ENV);
    CONVERT(Errhandler, MPI_ERRORS_RETURN);
    CONVERT(Message, MPI_MESSAGE_NO_PROC);
    CONVERT(Win, MPI_WIN_NULL);
    CONVERT(File, MPI_FILE_NULL);
    CONVERT(Session, MPI_SESSION_NULL);
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    int provided, status;
    expect_state(0, 0);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    CHECK_EQ(provided, MPI_THREAD_SERIALIZED);
    test_find_rank();
    test_return_errors();
    expect_state(1, 0);
    CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "initialised already");
    expect_hint(MPI_INFO_ENV, "command", argv[0]);
    abi();
    memory();
    clock_and_name();
    threads();
    conversions();
    status = test_done();
    expect_state(1, 1);
    return status;
}
