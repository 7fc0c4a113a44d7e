# works in the current directory, without its secrets or a way to make git run its code

write .
include secrets

protect git
# What the usual hooks go on to run
read-only ./.husky
read-only ./.pre-commit-config.yaml
read-only ./lefthook*.*
read-only ./.config/lefthook*
read-only ./.lefthook*

# The toolchain
share path
env CC
env CXX
env CFLAGS
env CXXFLAGS
env CPPFLAGS
env LDFLAGS
env JAVA_HOME
env EDITOR
env VISUAL
env PAGER
env CI
