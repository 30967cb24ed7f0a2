source "$SOURCE/ctests/languages/host.bash"
need luajit
check_host luajit host.lua
