#include "report/processes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <sstream>
#include <utility>

namespace chaperone::report {
namespace {

constexpr std::size_t kMostRows = 9;
constexpr std::size_t kMostUnclaimed = 256;

// A longer chain of forks starts again at the top, so that no walk runs out of stack.
constexpr std::size_t kMostDepth = 200;

std::string quoted(const std::string& word) {
  const bool isPlain = !word.empty() && word.find_first_of(" \t\n'\"") == std::string::npos;
  return isPlain ? word : "'" + word + "'";
}

std::string commandIn(const Entry& exec) {
  simdjson::dom::array words;
  simdjson::dom::array digits;
  const bool isHex = exec.args["argv_hex"].get(digits) == simdjson::SUCCESS;
  if (exec.args["argv"].get(words) != simdjson::SUCCESS) {
    return exec.path;
  }
  std::string command;
  for (const simdjson::dom::element word : isHex ? digits : words) {
    if (std::string_view text; word.get(text) == simdjson::SUCCESS) {
      command += (command.empty() ? "" : " ") + quoted(isHex ? fromHex(text) : std::string(text));
    }
  }
  return command.empty() ? exec.path : command;
}

// A long command's operands say more than its options.
std::string shortened(const std::string& command) {
  constexpr std::size_t kLongest = 70;
  if (command.size() <= kLongest) {
    return command;
  }
  std::istringstream words(command);
  std::string kept;
  for (std::string word; words >> word;) {
    word = word.starts_with('-') ? "..." : word.substr(word.rfind('/', word.size() - 2) + 1);
    kept += word == "..." && kept.ends_with(" ...") ? "" : " " + word;
  }
  return kept.empty() ? command : kept.substr(1);
}

std::string programOf(const std::string& command) {
  const std::string first = command.substr(0, command.find(' '));
  return first.substr(first.rfind('/') + 1);
}

// Empty unless the event is audit's note of an end.
std::string statusIn(const Entry& entry) {
  if (entry.action != "note") {
    return {};
  }
  if (const std::optional<std::int64_t> code = numberAt(entry.whole, "exit_code")) {
    return fmt::format("exit {}", *code);
  }
  return entry.whole["core_dumped"].error() == simdjson::SUCCESS ? textAt(entry.whole, "signal")
                                                                 : "";
}

}  // namespace

std::optional<Processes::End> Processes::take(const Entry& entry) {
  // A note on the whole tree has the command's id, and may come after its end.
  const bool isPostscript = entry.action == "note" && !byPid_.contains(entry.pid) &&
                            unclaimed_.contains(entry.pid) && statusIn(entry).empty();
  if (entry.pid == 0 || isPostscript) {
    return std::nullopt;
  }
  const std::uint64_t id = find(entry);
  Live& process = live_.at(id);
  process.last = entry.time;
  if (entry.tid != entry.pid) {
    spawners_.erase(entry.tid);
  }
  if (entry.isCall() && entry.error.empty() && entry.has(Effect::NamesRun)) {
    process.group.command = commandIn(entry);
    process.hasOwnCommand = true;
  } else if (!process.hasOwnCommand) {
    process.group.command = entry.exe;
  }
  if (entry.isCall() && entry.has(Effect::OthersSpawn)) {
    noteSpawn(entry, id);
  }
  const std::string status = statusIn(entry);
  if (status.empty()) {
    return std::nullopt;
  }
  End end{entry.pid, static_cast<int>(numberAt(entry.whole, "parent").value_or(0)),
          shortened(process.group.command), status, status != "exit 0"};
  if (const auto parent = byPid_.find(end.parent); parent != byPid_.end()) {
    adopt(id, parent->second);
  }
  process.group.status = status;
  process.hasEnded = true;
  byPid_.erase(entry.pid);
  if (process.parent != 0) {
    end.parent = live_.at(process.parent).pid;
    retire(id);
    return end;
  }
  if (unclaimed_.contains(entry.pid) || unclaimed_.size() >= kMostUnclaimed) {
    for (const auto& [pid, waiting] : std::exchange(unclaimed_, {})) {
      live_.at(waiting).awaitsClaim = false;
      retire(waiting);
    }
  }
  process.awaitsClaim = true;
  unclaimed_[entry.pid] = id;
  return end;
}

std::uint64_t Processes::find(const Entry& entry) {
  const auto [place, isNew] = byPid_.try_emplace(entry.pid, count_ + 1);
  if (isNew) {
    live_[++count_] = {.group = {.status = "no end", .count = 1, .first = entry.start()},
                       .pid = entry.pid};
    if (const auto spawner = spawners_.extract(entry.pid)) {
      adopt(count_, spawner.mapped());
    }
  }
  return place->second;
}

void Processes::adopt(std::uint64_t child, std::uint64_t parent) {
  Live& process = live_.at(child);
  if (process.parent != 0 || !live_.contains(parent)) {
    return;
  }
  // Ids that were used again could make a circle.
  std::size_t steps = 0;
  for (std::uint64_t above = parent; above != 0; above = live_.at(above).parent) {
    if (above == child || ++steps > kMostDepth) {
      return;
    }
  }
  process.parent = parent;
  ++live_.at(parent).liveChildren;
}

void Processes::noteSpawn(const Entry& entry, std::uint64_t parent) {
  const auto child = static_cast<int>(entry.result.value_or(0));
  const std::string flags = textAt(entry.args, "flags") + textAt(entry.args["args"], "flags");
  if (child <= 0 || flags.find("CLONE_THREAD") != std::string::npos) {
    return;
  }
  if (const auto running = byPid_.find(child); running != byPid_.end()) {
    adopt(running->second, parent);
  } else if (const auto ended = unclaimed_.extract(child)) {
    adopt(ended.mapped(), parent);
    live_.at(ended.mapped()).awaitsClaim = false;
    retire(ended.mapped());
  } else {
    spawners_[child] = parent;
  }
}

void Processes::retire(std::uint64_t id) {
  for (auto found = live_.find(id); found != live_.end(); found = live_.find(id)) {
    Live& process = found->second;
    if (!process.hasEnded || process.awaitsClaim || process.liveChildren > 0) {
      return;
    }
    process.group.time = process.last - process.group.first;
    id = process.parent;
    Live* parent = id != 0 ? &live_.at(id) : nullptr;
    const bool fits = parent != nullptr && process.group.depth < kMostDepth;
    merge(fits ? parent->group : top_, std::move(process.group));
    if (parent != nullptr) {
      --parent->liveChildren;
    }
    live_.erase(found);
  }
}

void Processes::merge(Group& into, Group group) {
  into.depth = std::max(into.depth, group.depth + 1);
  const auto [place, isNew] = into.children.try_emplace(group.command + '\0' + group.status);
  Group& same = place->second;
  if (isNew) {
    same = std::move(group);
    return;
  }
  same.count += group.count;
  same.time += group.time;
  same.first = std::min(same.first, group.first);
  for (auto& [key, child] : group.children) {
    merge(same, std::move(child));
  }
}

// Siblings that run one program and end alike become one.
Processes::Group Processes::byProgram(const Group& group) {
  Group folded{group.command, group.status, group.count, group.first, group.time};
  std::map<std::string, std::size_t> commands;
  for (const auto& [key, child] : group.children) {
    ++commands[programOf(child.command) + child.status];
  }
  for (const auto& [key, child] : group.children) {
    Group copy = child;
    if (commands[programOf(child.command) + child.status] > 1) {
      copy.command = programOf(child.command) + " ...";
    }
    merge(folded, std::move(copy));
  }
  for (auto& [key, child] : folded.children) {
    child = byProgram(child);
  }
  return folded;
}

void Processes::addRows(std::vector<Row>& rows, const Group& parent, std::size_t depth) {
  std::vector<const Group*> children;
  children.reserve(parent.children.size());
  for (const auto& [key, child] : parent.children) {
    children.push_back(&child);
  }
  std::ranges::stable_sort(children, {}, &Group::first);
  for (const Group* child : children) {
    rows.push_back({child, depth});
    addRows(rows, *child, depth + 1);
  }
}

void Processes::show(Screen& screen) {
  for (auto& [id, process] : live_) {
    process.hasEnded = true;
    process.awaitsClaim = false;
  }
  for (std::uint64_t id = 1; !live_.empty(); ++id) {
    id = live_.lower_bound(id)->first;
    retire(id);
  }
  std::vector<Row> rows;
  addRows(rows, top_, 0);
  if (!screen.showsAll() && rows.size() > kMostRows) {
    top_ = byProgram(top_);
    rows.clear();
    addRows(rows, top_, 0);
  }
  // Where some must go, those that failed stay, and then those that took longest.
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  if (!screen.showsAll() && rows.size() > kMostRows) {
    std::vector<std::pair<bool, Microseconds>> weights;
    std::vector<std::size_t> above;
    for (const Row& row : rows) {
      above.resize(row.depth);
      const std::pair own(row.group->status != "exit 0", row.group->time);
      weights.push_back(above.empty() ? own : std::min(own, weights[above.back()]));
      above.push_back(weights.size() - 1);
    }
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return weights[i]; });
    std::sort(order.begin(), order.begin() + kMostRows - 1);
  }
  std::vector<std::string> lines;
  for (const std::size_t index : order) {
    const auto& [group, depth] = rows[index];
    lines.push_back(fmt::format("{:>9}  {:<8} {:{}}{}{}", timeText(group->time), group->status, "",
                                2 * depth,
                                screen.showsAll() ? group->command : shortened(group->command),
                                group->count > 1 ? fmt::format(" ({} times)", group->count) : ""));
  }
  screen.addSection(fmt::format("Processes ({})", count_), lines, kMostRows);
}

}  // namespace chaperone::report
