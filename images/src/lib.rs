//! Turns an architecture file into an emulator, a sysroot and a standard library.
