# Sourced by the tests that install Tenon from git.

# repository_of CHECKOUT FOLDER: a git repository of the working tree, so that what is not yet
# committed is tested too.
repository_of() {
  mkdir "$2"
  tar -C "$1" --exclude={./.git,./.tools,./build,./dist,./target,'*/target'} -c . | tar -C "$2" -x
  git -C "$2" init --quiet --initial-branch=main
  git -C "$2" add --all
  git -C "$2" -c user.name=test -c user.email=test@invalid commit --quiet --no-gpg-sign -m Test
}
