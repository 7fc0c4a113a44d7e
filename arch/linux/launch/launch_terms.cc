#include "arch/linux/launch/launch_terms.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/launch/landlock.h"

namespace chaperone {
namespace {

// An order is one of these, its text, and a NUL.
enum class Order : char {
  AddVariable = 'e',
  UseVariables = 'E',
  KeepDescriptor = 'k',
  CloseOthers = 'K',
  ForbidCoreDumps = 'c',
  DropPrivileges = 'p',
  FenceRule = 'r',        // its rights, a space and its path
  FenceRuleOnFile = 'R',  // its rights; the file comes as a descriptor
  BuildFence = 'b',
  EnterFences = 'f',
};

constexpr std::size_t kLetterSize = std::size_t{32} << 10;

std::vector<std::string> ownEnvironment() {
  std::vector<std::string> all;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    all.emplace_back(*entry);
  }
  return all;
}

void require(bool worked, std::string_view step) {
  if (!worked) {
    throw Error(fmt::format("cannot {}: {}", step, std::strerror(errno)));
  }
}

// With no_new_privs, an exec gives no capability that the process lacks, not even to root; see
// capabilities(7). Emptying the bounding set as well takes a capability, so only root can.
void dropPrivileges() {
  require(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "set no_new_privs");
  for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) {
    ++capability;
  }
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  require(::syscall(SYS_capset, &header, none.data()) == 0, "drop capabilities");
}

void closeAllBut(const std::vector<int>& kept) {
  const std::vector<int> open = listNumbers("/proc/self/fd");
  require(!open.empty(), "list the inherited descriptors");
  for (const int fd : open) {
    if (std::ranges::find(kept, fd) == kept.end()) {
      ::close(fd);
    }
  }
}

bool dependsOnWhoLooks(std::string_view path) {
  return path.starts_with("/proc/self/") || path.starts_with("/proc/thread-self/") ||
         path.starts_with("/dev/fd/");
}

// setenv(3) would search all the others for each. Of two with one name, the later counts.
void setEnvironment(std::vector<std::string> entries) {
  static std::vector<std::string> texts;
  static std::vector<char*> pointers;
  texts = std::move(entries);
  std::unordered_map<std::string_view, std::size_t> places;
  for (std::string& entry : texts) {
    if (const std::size_t equals = entry.find('='); equals != std::string::npos && equals > 0) {
      const auto [place, isNew] =
          places.try_emplace(std::string_view(entry).substr(0, equals), pointers.size());
      (isNew ? pointers.emplace_back() : pointers[place->second]) = entry.data();
    }
  }
  pointers.push_back(nullptr);
  environ = pointers.data();
}

}  // namespace

Launch plainLaunch(const Command& command) {
  return {.command = command.words(),
          .program = command.file(),
          .fenceCoverage = fenceCoverage(),
          .environment = ownEnvironment()};
}

LaunchTerms::LaunchTerms(const Launch& launch) {
  const auto add = [this](Order order, const std::string& text = {}) {
    if (text.find('\0') != std::string::npos) {
      throw Error("a supervisor has put a NUL byte into the command's environment or a fence");
    }
    orders_ += static_cast<char>(order) + text + '\0';
  };
  // The user's process builds the rulesets, while it still has its rights and we compile the
  // filter.
  for (const Fence& fence : launch.fences) {
    for (const auto& [path, rights] : fence.rules) {
      if (!dependsOnWhoLooks(path)) {
        add(Order::FenceRule, fmt::format("{} {}", rights, path));
      } else if (Descriptor file{::open(path.c_str(), O_PATH | O_CLOEXEC)}) {
        files_.push_back(std::move(file));
        add(Order::FenceRuleOnFile, std::to_string(rights));
      }
    }
    add(Order::BuildFence);
  }
  if (launch.environment != ownEnvironment()) {
    for (const std::string& entry : launch.environment) {
      add(Order::AddVariable, entry);
    }
    add(Order::UseVariables);
  }
  if (launch.keptDescriptors) {
    for (const int fd : *launch.keptDescriptors) {
      add(Order::KeepDescriptor, std::to_string(fd));
    }
    add(Order::CloseOthers);
  }
  if (launch.forbidsCoreDumps) {
    add(Order::ForbidCoreDumps);
  }
  if (launch.dropsPrivileges) {
    add(Order::DropPrivileges);
  }
  add(Order::EnterFences);
}

void LaunchTerms::send(const Channel& channel) const {
  // A letter that is not full is the last.
  for (std::size_t start = 0; start <= orders_.size(); start += kLetterSize) {
    channel.send(std::string_view(orders_).substr(start, kLetterSize));
  }
  for (const Descriptor& file : files_) {
    channel.sendDescriptor(file);
  }
}

void acceptLaunchTerms(const Channel& channel) {
  std::string orders;
  for (std::size_t full = 0; orders.size() == full; full += kLetterSize) {
    orders += channel.receive();
  }
  std::vector<int> kept{channel.descriptor()};
  std::vector<std::string> variables;
  Fence fence;
  std::vector<Descriptor> files;
  std::vector<Descriptor> rulesets;
  for (std::size_t start = 0; start < orders.size(); start = orders.find('\0', start) + 1) {
    const std::string text = &orders[start + 1];
    switch (static_cast<Order>(orders[start])) {
      case Order::AddVariable:
        variables.push_back(text);
        break;
      case Order::UseVariables:
        setEnvironment(std::exchange(variables, {}));
        break;
      case Order::KeepDescriptor:
        kept.push_back(std::stoi(text));
        break;
      case Order::CloseOthers:
        closeAllBut(kept);
        break;
      case Order::ForbidCoreDumps: {
        const rlimit none{};
        require(::setrlimit(RLIMIT_CORE, &none) == 0, "forbid core dumps");
        break;
      }
      case Order::DropPrivileges:
        dropPrivileges();
        break;
      case Order::FenceRule:
        fence.rules.push_back(
            {text.substr(text.find(' ') + 1), static_cast<FileRights>(std::stoul(text))});
        break;
      case Order::FenceRuleOnFile:
        files.push_back(channel.receiveDescriptor());
        fence.rules.push_back({fmt::format("/proc/self/fd/{}", files.back().get()),
                               static_cast<FileRights>(std::stoul(text))});
        break;
      case Order::BuildFence:
        rulesets.push_back(buildRuleset(std::exchange(fence, {})));
        kept.push_back(rulesets.back().get());
        files.clear();
        break;
      case Order::EnterFences:
        std::ranges::for_each(rulesets, enterRuleset);
        break;
    }
  }
}

}  // namespace chaperone
