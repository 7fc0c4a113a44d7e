// System V IPC. The objects are the host's, so native programs share them.

#include <fmt/format.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

constexpr int kWideLayouts = 0x100;  // IPC_64
constexpr std::size_t kPermissionsSize = 48;
constexpr std::size_t kMaxSemaphores = 1 << 16;  // a sembuf's index has 16 bits
constexpr std::size_t kMaxMessage = 1 << 26;

Packed packPermissions(const GuestCall& call, const ipc_perm& host) {
  Packed out = call.packed();
  out.put(4, host.__key).put(4, host.uid).put(4, host.gid).put(4, host.cuid).put(4, host.cgid);
  return out.put(4, host.mode).put(2, 0).put(2, host.__seq).at(kPermissionsSize);
}

// The members that IPC_SET uses.
ipc_perm importPermissions(const GuestCall& call, std::uint64_t address) {
  Packed in = call.read(address, kPermissionsSize);
  ipc_perm host{};
  host.uid = static_cast<uid_t>(in.at(4).take(4));
  host.gid = static_cast<gid_t>(in.take(4));
  host.mode = static_cast<mode_t>(in.at(22).take(2));
  return host;
}

// With the two unused words that end each of these structures.
Result deliverStatus(const GuestCall& call, Result result, Packed& status, std::uint64_t into) {
  if (result >= 0) {
    call.write(into, status.putWord(0).putWord(0).bytes());
  }
  return result;
}

// For the commands that fill a structure of limits or totals.
template <class Fill>
Result deliverTotals(const GuestCall& call, std::string_view layout, std::uint64_t into,
                     Fill fill) {
  std::array<std::uint64_t, 16> host{};
  const Result result = fill(host.data());
  if (result >= 0) {
    call.deliver(layout, host.data(), into);
  }
  return result;
}

// Semaphores.

Result getSemaphores(GuestCall& call) { return performPlainCall(call, SYS_semget, "i i i"); }

Result operateOnSemaphores(GuestCall& call) {
  const int id = call.nextInt();
  const std::uint64_t address = call.nextWord();
  const auto count = static_cast<unsigned>(call.nextInt());
  if (count > kMaxSemaphores) {
    return -E2BIG;
  }
  std::vector<sembuf> operations(count);
  call.import(std::string(3 * operations.size(), 'h'), address, operations.data());
  timespec storage{};
  return call.host(SYS_semtimedop, id, operations.data(), count,
                   call.importTime(call.nextWord(), storage));
}

// The array has room for any set, since the id may come to name another one meanwhile.
Result transferAllValues(GuestCall& call, int id, int command, std::uint64_t address) {
  semid_ds status{};
  if (const Result result = call.host(SYS_semctl, id, 0, IPC_STAT, &status); result < 0) {
    return result;
  }
  const std::string layout(status.sem_nsems, 'h');
  seminfo limits{};
  call.host(SYS_semctl, 0, 0, IPC_INFO, &limits);
  std::vector<unsigned short> values(std::max<std::size_t>(
      {layout.size(), kMaxSemaphores, static_cast<std::size_t>(limits.semmsl)}));
  if (command == SETALL) {
    call.import(layout, address, values.data());
  }
  const Result result = call.host(SYS_semctl, id, 0, command, values.data());
  if (command == GETALL && result == 0) {
    call.deliver(layout, values.data(), address);
  }
  return result;
}

Result controlSemaphores(GuestCall& call) {
  const int id = call.nextInt();
  const int index = call.nextInt();
  const int command = call.nextInt() & ~kWideLayouts;
  const std::uint64_t argument = call.nextWord();
  const auto host = [&](auto value) { return call.host(SYS_semctl, id, index, command, value); };
  semid_ds status{};
  switch (command) {
    case IPC_RMID:
    case GETPID:
    case GETVAL:
    case GETNCNT:
    case GETZCNT:
      return host(0);
    case SETVAL:  // the int is the first half of the union
      return host(call.is64() ? argument >> 32U : argument);
    case GETALL:
    case SETALL:
      return transferAllValues(call, id, command, argument);
    case IPC_INFO:
    case SEM_INFO:
      return deliverTotals(call, "wwwwwwwwww", argument, host);
    case IPC_SET:
      status.sem_perm = importPermissions(call, argument);
      return host(&status);
    case IPC_STAT:
    case SEM_STAT:
    case SEM_STAT_ANY: {
      const Result result = host(&status);
      Packed out = packPermissions(call, status.sem_perm);
      out.put(8, status.sem_otime).put(8, status.sem_ctime).putWord(status.sem_nsems);
      return deliverStatus(call, result, out, argument);
    }
    default:
      return -EINVAL;
  }
}

// Messages. Each starts with its type, which is a long.

Result getQueue(GuestCall& call) { return performPlainCall(call, SYS_msgget, "i i"); }

Result sendMessage(GuestCall& call) {
  const int id = call.nextInt();
  const std::uint64_t address = call.nextWord();
  const std::uint64_t size = call.nextWord();
  std::string message(sizeof(long), '\0');
  call.import("l", address, message.data());
  if (size > kMaxMessage) {
    return -EINVAL;
  }
  message += call.read(address + call.wordSize(), size).bytes();
  return call.host(SYS_msgsnd, id, message.data(), size, call.nextInt());
}

Result receiveMessage(GuestCall& call) {
  const int id = call.nextInt();
  const std::uint64_t address = call.nextWord();
  const std::int64_t room = call.nextLong();
  const std::int64_t type = call.nextLong();
  if (room < 0) {
    return -EINVAL;
  }
  const std::size_t size = std::min<std::size_t>(room, kMaxMessage);
  std::string message(sizeof(long) + size, '\0');
  const Result result = call.host(SYS_msgrcv, id, message.data(), size, type, call.nextInt());
  if (result >= 0) {
    call.deliver("l", message.data(), address);
    call.write(address + call.wordSize(), std::string_view(message).substr(sizeof(long), result));
  }
  return result;
}

Result controlQueue(GuestCall& call) {
  const int id = call.nextInt();
  const int command = call.nextInt() & ~kWideLayouts;
  const std::uint64_t address = call.nextWord();
  const auto host = [&](void* value) { return call.host(SYS_msgctl, id, command, value); };
  msqid_ds status{};
  switch (command) {
    case IPC_RMID:
      return host(nullptr);
    case IPC_INFO:
    case MSG_INFO:
      return deliverTotals(call, "wwwwwwwh", address, host);
    case IPC_SET:
      status.msg_perm = importPermissions(call, address);
      call.import("L", address + kPermissionsSize + 24 + (2 * call.wordSize()), &status.msg_qbytes);
      return host(&status);
    case IPC_STAT:
    case MSG_STAT:
    case MSG_STAT_ANY: {
      const Result result = host(&status);
      Packed out = packPermissions(call, status.msg_perm);
      out.put(8, status.msg_stime).put(8, status.msg_rtime).put(8, status.msg_ctime);
      out.putWord(status.__msg_cbytes).putWord(status.msg_qnum).putWord(status.msg_qbytes);
      out.put(4, status.msg_lspid).put(4, status.msg_lrpid);
      return deliverStatus(call, result, out, address);
    }
    default:
      return -EINVAL;
  }
}

// Shared memory.

Result getSegment(GuestCall& call) {
  // A huge page would cover more than we have recorded.
  return (call.arguments[2] & SHM_HUGETLB) != 0 ? -EINVAL
                                                : performPlainCall(call, SYS_shmget, "i u i");
}

// The host chooses the first place. Only an attached segment is sure to keep its id and size.
Result attachSegment(GuestCall& call) {
  const int id = call.nextInt();
  std::uint64_t address = call.nextWord();
  const int flags = call.nextInt();
  const bool replaces = (flags & SHM_REMAP) != 0;
  MapRequest request{.place = replaces ? MapRequest::Place::Replace : MapRequest::Place::NoReplace};
  if (address == 0) {
    request.place = MapRequest::Place::Hint;
  }
  address -= (flags & SHM_RND) != 0 ? address % kSegmentAlignment : 0;
  if (address % kSegmentAlignment != 0 || (address == 0 && replaces)) {
    return -EINVAL;
  }
  const std::scoped_lock lock(call.memory->mutex());  // so that no fork copies it at that place
  const Result attached = call.host(SYS_shmat, id, nullptr, flags & SHM_RDONLY);
  if (attached < 0) {
    return attached;
  }
  shmid_ds status{};
  Result result = call.host(SYS_shmctl, id, IPC_STAT, &status);
  if (result == 0) {
    request.address = address;
    request.length = status.shm_segsz;
    request.protection = PROT_READ | ((flags & SHM_RDONLY) != 0 ? 0 : PROT_WRITE) |
                         ((flags & SHM_EXEC) != 0 ? PROT_EXEC : 0);
    request.file =
        fmt::format("/SYSV{:08x} (deleted)", static_cast<unsigned>(status.shm_perm.__key));
    result = call.memory->adoptSegment(reinterpret_cast<void*>(attached), request);
  }
  if (result < 0) {
    call.host(SYS_shmdt, attached);
  }
  return result == -EEXIST ? -EINVAL : result;
}

Result detachSegment(GuestCall& call) { return call.memory->unmapSegment(call.nextWord()); }

Result controlSegment(GuestCall& call) {
  const int id = call.nextInt();
  const int command = call.nextInt() & ~kWideLayouts;
  const std::uint64_t address = call.nextWord();
  const auto host = [&](void* value) { return call.host(SYS_shmctl, id, command, value); };
  shmid_ds status{};
  switch (command) {
    case IPC_RMID:
    case SHM_LOCK:
    case SHM_UNLOCK:
      return host(nullptr);
    case IPC_INFO:
      return deliverTotals(call, "LLLLLLLLL", address, [&](std::uint64_t* limits) {
        const Result result = host(limits);
        limits[0] = call.is64() ? limits[0] : std::min<std::uint64_t>(limits[0], INT32_MAX);
        return result;
      });
    case SHM_INFO:
      return deliverTotals(call, "wLLLLL", address, host);
    case IPC_SET:
      status.shm_perm = importPermissions(call, address);
      return host(&status);
    case IPC_STAT:
    case SHM_STAT:
    case SHM_STAT_ANY: {
      const Result result = host(&status);
      Packed out = packPermissions(call, status.shm_perm);
      out.put(8, status.shm_atime).put(8, status.shm_dtime).put(8, status.shm_ctime);
      out.putWord(status.shm_segsz).put(4, status.shm_cpid).put(4, status.shm_lpid);
      return deliverStatus(call, result, out.putWord(status.shm_nattch), address);
    }
    default:
      return -EINVAL;
  }
}

// ipc(2). A 32-bit program passes two of the arguments through memory.
Result multiplex(GuestCall& call) {
  const auto [selector, first, second, third, pointer, fifth] = call.arguments;
  const std::uint64_t version = static_cast<std::uint32_t>(selector) >> 16U;
  const auto perform = [&](Result (*handler)(GuestCall&), const GuestCall::Arguments& arguments) {
    call.arguments = arguments;
    return handler(call);
  };
  std::array<std::uint64_t, 2> indirect{pointer, fifth};
  // clang-format off
  switch (call.is64() ? static_cast<std::uint32_t>(selector) : selector & 0xffffU) {
    case 1: return perform(operateOnSemaphores, {first, pointer, second, 0});
    case 2: return perform(getSemaphores, {first, second, third});
    case 3:
      if (!call.is64()) {
        call.import("L", pointer, indirect.data());
      }
      return perform(controlSemaphores, {first, second, third, indirect[0]});
    case 4: return perform(operateOnSemaphores, {first, pointer, second, fifth});
    case 11: return perform(sendMessage, {first, pointer, second, third});
    case 12:
      if (!call.is64() && version == 0) {
        call.import("LL", pointer, indirect.data());
      }
      return perform(receiveMessage, {first, indirect[0], second, indirect[1], third});
    case 13: return perform(getQueue, {first, second});
    case 14: return perform(controlQueue, {first, second, pointer});
    case 21: {
      call.sleep = Sleep::Never;
      const Result address = perform(attachSegment, {first, pointer, second});
      if (address >= 0) {
        call.deliver("L", &address, third);
      }
      return std::min<Result>(address, 0);
    }
    case 22: return perform(detachSegment, {pointer});
    case 23: return perform(getSegment, {first, second, third});
    case 24: return perform(controlSegment, {first, second, pointer});
    default: return -ENOSYS;
  }
  // clang-format on
}

constexpr CallRow kIpcCalls[] = {
    {215, multiplex, Sleep::Fails},
    {392, operateOnSemaphores, Sleep::Fails, Abis::Only64},
    {393, getSemaphores},
    {394, controlSemaphores},
    {395, getSegment},
    {396, controlSegment},
    {397, attachSegment},
    {398, detachSegment},
    {399, getQueue},
    {400, sendMessage, Sleep::Fails},
    {401, receiveMessage, Sleep::Fails},
    {402, controlQueue},
};

}  // namespace

std::span<const CallRow> ipcCalls() { return kIpcCalls; }

}  // namespace chaperone::ghost
