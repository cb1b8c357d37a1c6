//! Asking for cache lines before they are needed. The addresses need not be valid.

const LINE: usize = 64;

macro_rules! prefetcher {
    ($doc:literal, $name:ident, $x86_64:literal, $aarch64:literal) => {
        #[doc = $doc]
        #[inline(always)]
        pub fn $name(start: *const u8, len: usize) {
            let mut offset = 0;
            while offset < len {
                let line = start.wrapping_add(offset);
                // SAFETY: a prefetch changes nothing, and CPUs that lack it ignore it.
                unsafe {
                    #[cfg(target_arch = "x86_64")]
                    std::arch::asm!($x86_64, in(reg) line, options(nostack, readonly, preserves_flags));
                    #[cfg(target_arch = "aarch64")]
                    std::arch::asm!($aarch64, in(reg) line, options(nostack, readonly, preserves_flags));
                }
                offset += LINE;
            }
        }
    };
}

prefetcher!(
    "Fetches `len` bytes at `start`, to be read.",
    for_reading,
    "prefetcht0 [{}]",
    "prfm pldl1keep, [{}]"
);
prefetcher!(
    "Fetches `len` bytes at `start`, and the right to write them.",
    for_writing,
    "prefetchw [{}]",
    "prfm pstl1keep, [{}]"
);
