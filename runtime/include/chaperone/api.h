#pragma once

// Marks what the host program exports to supervisor libraries. A supervisor links against
// nothing: these symbols are bound when it is loaded.
#define CHAPERONE_API __attribute__((visibility("default")))
