source "$SOURCE/ctests/languages/host.bash"
check_host python3 host.py
