#pragma once

// Takes over the allocators that the program starts with.
void startClearing(void);

// The calling thread is about to load a namespace, which has a C library of its own.
void expectNamespace(void);
