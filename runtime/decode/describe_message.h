#pragma once

#include <string_view>

#include "runtime/decode/form_reader.h"

namespace chaperone {

// A list of control messages; see cmsg(3).
Value describeControl(const FormReader& reader, std::string_view control, unsigned wordSize);

// The headers of the messages in the data of a netlink(7) socket.
Value describeNetlink(const FormReader& reader, std::string_view data);

}  // namespace chaperone
