#include <initializer_list>
#include <string>
#include <string_view>

#include "chaperone/rt_ifc.h"

namespace chaperone {

// A slip in a message must not stop a program, so nothing here is an error: a `{}` with no value
// stays as it is, and values with no `{}` follow the text.
std::string fillIn(std::string_view format, std::initializer_list<std::string> values) {
  std::string out;
  const std::string* next = values.begin();
  while (!format.empty()) {
    if (format.starts_with("{}") && next != values.end()) {
      out += *next++;
      format.remove_prefix(2);
    } else {
      out += format.front();
      format.remove_prefix(format.starts_with("{{") || format.starts_with("}}") ? 2 : 1);
    }
  }
  for (; next != values.end(); ++next) {
    out += ' ';
    out += *next;
  }
  return out;
}

}  // namespace chaperone
