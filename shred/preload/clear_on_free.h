#pragma once

// Clears a block that is about to go back to the allocator. It may be null.
void clearBlock(void* block);
