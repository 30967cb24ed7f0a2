source "$SOURCE/ctests/languages/host.bash"
need java javac
jna="${JNA_JAR:-/usr/share/java/jna.jar}"
[ -f "$jna" ] || { echo "skipped: JNA is not installed; JNA_JAR names its file" && exit 77; }
check_host java -cp "$jna" Host.java
