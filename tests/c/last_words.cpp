// Aborts with text in the buffer of a C++ stream that is not C's, while another thread holds
// the lock of standard input, as one that waits for a line does.
#include <cstdio>
#include <future>
#include <iostream>
#include <mpi.h>
#include <unistd.h>

int main()
{
    std::ios::sync_with_stdio(false);
    MPI_Init(nullptr, nullptr);
    std::promise<void> locked;
    std::thread reader([&] { flockfile(stdin), locked.set_value(), pause(); });
    locked.get_future().wait();
    std::cout << "last words";
    std::clog << "last log";
    MPI_Abort(MPI_COMM_WORLD, 42);
}
