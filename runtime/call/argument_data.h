#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/call/call_state.h"

// Finds and loads what an argument points to. Each throws ArgumentError if it cannot.

namespace chaperone {

const MessageHeader& headerOf(CallState& call, std::size_t index);

// The buffers of an IoVector or a Message.
const std::vector<Extent>& extentsOf(CallState& call, std::size_t index);

// The room that the program gave a Buffer, a SockAddr or a Message's address.
std::uint64_t capacityOf(CallState& call, std::size_t index);
std::uint64_t vectorCapacity(CallState& call, std::size_t index);

// The bytes in a Buffer, an IoVector or a Message; of an output, those filled in.
std::uint64_t dataSize(CallState& call, std::size_t index);

// Each loads its Copy if need be. loadData() stops after `limit` bytes.
Copy& loadString(CallState& call, std::size_t index);
Copy& loadData(CallState& call, std::size_t index, std::uint64_t limit);
Copy& loadPeer(CallState& call, std::size_t index);
Copy& loadControl(CallState& call, std::size_t index);
Copy& loadStruct(CallState& call, std::size_t index);

}  // namespace chaperone
