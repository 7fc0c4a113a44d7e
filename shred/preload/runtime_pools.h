#pragma once

// Language runtimes that the environment does not reach.

// Python ignores PYTHONMALLOC under -I or -E, and where its host says so.
void switchPythonAtStart(void);

// Looks at the objects that were loaded last, before their initializers run.
void meetRuntimes(unsigned long long newObjects);
