// Holds off thread cancellation in each function of glibc's that is a cancellation point. Acting on
// one would unwind Rust's frames, which ends the process.
//
// build.rs has the linker send every call that this library makes of a function below to its
// wrapper. That covers the standard library and every crate, whose calls can be hard to foresee:
// making a HashMap calls getrandom. ctests/host/cancellation_points.sh finds any that is missing.
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#define WRAP(Result, name, parameters, arguments)           \
  extern "C" Result __real_##name parameters;               \
  extern "C" Result __wrap_##name parameters {              \
    int state;                                              \
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state); \
    Result result = __real_##name arguments;                \
    pthread_setcancelstate(state, &state);                  \
    return result;                                          \
  }

// Linux's calling conventions pass the optional mode of these two as they would any parameter.
WRAP(int, open64, (const char *path, int flags, mode_t mode), (path, flags, mode))
WRAP(int, openat64, (int at, const char *path, int flags, mode_t mode), (at, path, flags, mode))
WRAP(int, close, (int file), (file))
WRAP(int, fsync, (int file), (file))
WRAP(int, fdatasync, (int file), (file))

WRAP(ssize_t, read, (int file, void *to, size_t size), (file, to, size))
WRAP(ssize_t, readv, (int file, const iovec *to, int count), (file, to, count))
WRAP(ssize_t, pread, (int file, void *to, size_t size, off_t at), (file, to, size, at))
WRAP(ssize_t, pread64, (int file, void *to, size_t size, off_t at), (file, to, size, at))
WRAP(ssize_t, write, (int file, const void *from, size_t size), (file, from, size))
WRAP(ssize_t, writev, (int file, const iovec *from, int count), (file, from, count))
WRAP(ssize_t, pwrite64, (int file, const void *from, size_t size, off_t at), (file, from, size, at))
WRAP(ssize_t, getrandom, (void *to, size_t size, unsigned flags), (to, size, flags))

WRAP(int, poll, (pollfd *files, nfds_t count, int timeout), (files, count, timeout))
WRAP(int, pause, (), ())
WRAP(int, nanosleep, (const timespec *time, timespec *left), (time, left))
WRAP(int, clock_nanosleep, (clockid_t clock, int flags, const timespec *time, timespec *left),
     (clock, flags, time, left))
WRAP(int, pthread_join, (pthread_t thread, void **value), (thread, value))

// Those with which `std::process` starts a child and waits for it.
WRAP(ssize_t, recv, (int file, void *to, size_t size, int flags), (file, to, size, flags))
WRAP(ssize_t, recvmsg, (int file, msghdr *to, int flags), (file, to, flags))
WRAP(ssize_t, sendmsg, (int file, const msghdr *from, int flags), (file, from, flags))
WRAP(pid_t, waitpid, (pid_t child, int *status, int flags), (child, status, flags))
WRAP(int, waitid, (idtype_t kind, id_t child, siginfo_t *out, int flags), (kind, child, out, flags))
