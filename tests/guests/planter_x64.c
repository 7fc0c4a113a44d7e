// Keeps putting links to "bystander" at shared/t and taking them away, until its input ends.

#include <poll.h>
#include <unistd.h>

int main(void) {
  for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 0) == 0;) {
    for (int i = 0; i < 100; ++i) {
      if ((i % 2 == 0 ? link("bystander", "shared/t") : symlink("../bystander", "shared/t")) == 0) {
        unlink("shared/t");
      }
    }
  }
  return 0;
}
