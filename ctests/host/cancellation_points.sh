# Each of glibc's cancellation points that the library calls has a wrapper that holds it off.
source "$SOURCE/ctests/script.sh"
need nm

# fcntl is one only when it waits for a lock, which nothing here asks of it.
points='accept4?|aio_suspend|(clock_)?nanosleep|close|connect|copy_file_range|creat(64)?'
points+='|epoll_p?wait|fallocate(64)?|f(data)?sync|getrandom|lockf(64)?|msync|open(at)?(64)?|pause'
points+='|p?poll|p?(read|write)v?(64)?(v?2)?|p?select|pthread_(cond_.*wait|join|testcancel)'
points+='|recv.*|sem_.*wait|send(to|m?msg)?|sig(suspend|.*wait.*)|u?sleep|(vm)?splice|system|tee'
points+='|wait(id|pid|3|4)?'

called="$(nm -D --undefined-only --format=posix "$LIBRARY" | sed 's/[@ ].*//' | grep -Ex "$points")"
for name in $called; do
  grep -q "^WRAP([a-z_]*, $name," "$SOURCE/src/os/cancellation.cc" ||
    fail "src/os/cancellation.cc does not wrap $name"
done
