# Clears up after a throwaway server, however its owner ends: usage: sh warden.sh FOLDER SIGNAL PGREP
# Each line of input is the id of the server's process, or empty while there is none. Input ends when the owner does.
folder=$1 signal=$2 pgrep=$3 pid=

while read -r line; do pid=$line; done

if [ -n "$pid" ]; then
  family="$pid $("$pgrep" -P "$pid")"
  kill -s "$signal" $family
  kill -s CONT $family
  tries=0
  while kill -0 "$pid" && [ $((tries += 1)) -le 50 ]; do sleep 0.1; done
fi
rm -rf "$folder"
