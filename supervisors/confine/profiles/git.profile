# lets git commit under your name and address, and gives it no credentials

share git-identity
env GIT_AUTHOR_*
env GIT_COMMITTER_*
env EMAIL
