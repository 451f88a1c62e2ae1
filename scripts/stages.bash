# Sourced by a script that is a list of stages. The time of each is printed as it ends, and all again at the exit.
stage_times=

# stage COMMAND...
stage() {
  local start=$SECONDS status=0 line
  "$@" || status=$?
  printf -v line '%5d s  %s%s\n' $((SECONDS - start)) "$*" "$( ((status == 0)) || echo '  FAILED')"
  printf '== %s' "$line"
  stage_times+=$line
  return "$status"
}

trap 'printf "\n%s%5d s  in all\n" "$stage_times" "$SECONDS"' EXIT
