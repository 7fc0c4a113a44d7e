#pragma once

#include <map>
#include <string>
#include <string_view>

namespace confine {

// From an address, spelled as in a rule, to the name that the program asked for.
using HostNames = std::map<std::string, std::string>;

// Adds the addresses in a DNS response. Anything else is ignored.
void readDnsAnswers(std::string_view packet, HostNames& names);

}  // namespace confine
