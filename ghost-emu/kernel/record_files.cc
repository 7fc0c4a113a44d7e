#include "ghost-emu/kernel/record_files.h"

#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <vector>

#include "ghost-emu/kernel/host_files.h"

namespace chaperone::ghost {
namespace {

constexpr std::size_t kMaxBatch = 1 << 16;

struct Piece {
  std::uint64_t address;
  std::size_t size;
};

std::vector<Piece> piecesOf(const GuestCall& call, const std::string& vector) {
  std::vector<Piece> pieces;
  for (std::size_t at = 0; at < vector.size(); at += sizeof(iovec)) {
    iovec element{};
    std::memcpy(&element, &vector[at], sizeof element);
    const char* start = static_cast<const char*>(element.iov_base);
    pieces.push_back(
        {start == nullptr ? 0 : static_cast<std::uint64_t>(start - call.memory->base()),
         element.iov_len});
  }
  return pieces;
}

// It may be cut short, if another thread has put a file of another kind in the descriptor's place.
template <class Record>
Record recordAt(const std::string& bytes, std::size_t offset) {
  Record record{};
  std::memcpy(&record, &bytes[offset], std::min(sizeof record, bytes.size() - offset));
  return record;
}

// The addresses are left out: with a signal that can be blocked, they would be the emulator's.
void putSignal(Packed& out, const signalfd_siginfo& info, bool is64) {
  const std::size_t start = out.position();
  const bool hasSignalStatus = info.ssi_signo == SIGCHLD && info.ssi_code > CLD_EXITED;
  out.put(4, guestSignal(static_cast<int>(info.ssi_signo))).put(4, guestErrno(info.ssi_errno));
  out.put(4, info.ssi_code).put(4, info.ssi_pid).put(4, info.ssi_uid).put(4, info.ssi_fd);
  out.put(4, info.ssi_tid).put(4, info.ssi_band).put(4, info.ssi_overrun).put(4, info.ssi_trapno);
  out.put(4, hasSignalStatus ? guestSignal(info.ssi_status) : info.ssi_status);
  // A sigval's int is the first half of its pointer.
  out.put(4, is64 ? info.ssi_ptr >> 32U : info.ssi_ptr).put(8, info.ssi_ptr);
  out.put(8, info.ssi_utime).put(8, info.ssi_stime).at(start + sizeof info);
}

std::string toGuest(const GuestCall& call, Records kind, const std::string& host) {
  Packed out = call.packed();
  while (out.position() < host.size()) {
    const std::size_t at = out.position();
    if (kind == Records::Counter) {
      out.put(8, recordAt<std::uint64_t>(host, at));
    } else if (kind == Records::Signals) {
      putSignal(out, recordAt<signalfd_siginfo>(host, at), call.is64());
    } else {
      const auto header = recordAt<std::array<std::uint32_t, sizeof(inotify_event) / 4>>(host, at);
      for (const std::uint32_t member : header) {
        out.put(4, member);
      }
      out.putBytes(host.substr(std::min(out.position(), host.size()), header.back()));
    }
  }
  return out.bytes();
}

}  // namespace

Records recordsOf(int fd) {
  const std::string target = descriptorTarget(fd);
  if (target == "anon_inode:[eventfd]" || target == "anon_inode:[timerfd]") {
    return Records::Counter;
  }
  if (target == "anon_inode:[signalfd]") {
    return Records::Signals;
  }
  return target == "anon_inode:inotify" ? Records::FileEvents : Records::None;
}

bool holdsRecordFile() {
  std::error_code unreadable;
  return std::ranges::any_of(std::filesystem::directory_iterator("/proc/self/fd", unreadable),
                             [](const auto& link) {
                               return recordsOf(std::stoi(link.path().filename())) != Records::None;
                             });
}

Result readRecords(GuestCall& call, int fd, Records kind, const std::string& vector, int flags) {
  const std::vector<Piece> pieces = piecesOf(call, vector);
  std::size_t room = 0;
  for (const Piece& piece : pieces) {
    room += piece.size;
  }
  std::string host(std::min(room, kMaxBatch), '\0');
  const iovec whole{host.data(), host.size()};
  const Result result = flags == 0 ? call.host(SYS_read, fd, host.data(), host.size())
                                   : call.host(SYS_preadv2, fd, &whole, 1, -1L, 0, flags);
  if (result <= 0) {
    return result;
  }
  host.resize(result);
  const std::string guest = toGuest(call, kind, host).substr(0, result);
  std::string_view rest = guest;
  for (const Piece& piece : pieces) {
    call.write(piece.address, rest.substr(0, piece.size));
    rest.remove_prefix(std::min(piece.size, rest.size()));
  }
  return result;
}

Result writeCounter(GuestCall& call, int fd, const std::string& vector) {
  Result total = 0;
  for (const Piece& piece : piecesOf(call, vector)) {
    std::array<std::uint64_t, 2> value{};  // with room to show the kernel a size that is too large
    if (piece.size >= sizeof value[0]) {
      call.import("q", piece.address, value.data());
    }
    const Result result =
        call.host(SYS_write, fd, value.data(), std::min(piece.size, sizeof value));
    if (result < 0) {
      return total > 0 ? total : result;
    }
    total += result;
  }
  return total;
}

}  // namespace chaperone::ghost
