#include "specc/builtins.h"

#include <fmt/format.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <ctime>
#include <type_traits>

namespace chaperone::specc {
namespace {

using Table = std::vector<Builtin>;

constexpr Type kVoid{Kind::Void};
constexpr Type kInt{Kind::Int};
constexpr Type kBool{Kind::Bool};
constexpr Type kString{Kind::String};
constexpr Type kSet{Kind::Set};
constexpr Type kMap{Kind::Map};
constexpr Type kKey{Kind::Key};
constexpr Type kMapped{Kind::Mapped};
constexpr Type kStrings{Kind::Set, Kind::String};
constexpr Type kInteger{Kind::Integer};
constexpr Type kCharPtr{Kind::CharPtr};
constexpr Type kPath{Kind::Path};
constexpr Type kPaths{Kind::Paths};
constexpr Type kBuffer{Kind::Buffer};
constexpr Type kSockAddr{Kind::SockAddr};
constexpr Type kArray{Kind::StringArray};
constexpr Type kMessage{Kind::Message};

// Rows of text keep this file quick to compile.
struct Row {
  std::string_view name;
  Type result;
  std::string_view code;
  Type first = kVoid;
  Type second = kVoid;
  Type third = kVoid;
  Type fourth = kVoid;
};

constexpr Row kConversions[] = {
    {" int", kInt, "$0.number()", kInteger},
    {" bool", kBool, "($0 != 0)", kInt},
    {" string", kString, "$0.text()", {Kind::AnyPointer}},
    {" path", kPath, "namedPath($0)", kString},
    {" key", kString, "pathKey($0)", kPath},
    {" orZero", kMapped, "$0.get($1, {})", kMap, kKey},
    {" items", kKey, "$0.items()", kSet},
    {" items", kKey, "$0.items()", kMap},
    {" items", kString, "$0.strings()", kArray},
    {" items", kPath, "$0.steps()", kPath},
    {" items", kPath, "$0", kPaths},
    {" fixed", kInteger, "fixed($0)", kInt},
    {" fixed", kCharPtr, "fixed($0)", kString},
};

constexpr Row kOperators[] = {
    {"!", kBool, "!$0", kBool},
    {"&&", kBool, "($0 && $1)", kBool, kBool},
    {"||", kBool, "($0 || $1)", kBool, kBool},
    {"-", kInt, "subtract(0, $0)", kInt},
    {"~", kInt, "~$0", kInt},
    {"+", kInt, "add($0, $1)", kInt, kInt},
    {"+", kString, "concatenate($0, $1)", kString, kString},
    {"-", kInt, "subtract($0, $1)", kInt, kInt},
    {"*", kInt, "multiply($0, $1)", kInt, kInt},
    {"/", kInt, "divide($0, $1)", kInt, kInt},
    {"%", kInt, "modulo($0, $1)", kInt, kInt},
    {"<<", kInt, "shiftLeft($0, $1)", kInt, kInt},
    {">>", kInt, "shiftRight($0, $1)", kInt, kInt},
    {"&", kInt, "($0 & $1)", kInt, kInt},
    {"|", kInt, "($0 | $1)", kInt, kInt},
    {"^", kInt, "($0 ^ $1)", kInt, kInt},
    {"==", kBool, "($0.text() == $1.text())", kPath, kPath},
    {"==", kBool, "isNamed($0, $1)", kPath, kString},
    {"==", kBool, "isNamed($1, $0)", kString, kPath},
    {"!=", kBool, "($0.text() != $1.text())", kPath, kPath},
    {"!=", kBool, "!isNamed($0, $1)", kPath, kString},
    {"!=", kBool, "!isNamed($1, $0)", kString, kPath},
    {"==", kBool, "($0.text() == $1.text())", kSockAddr, kSockAddr},
    {"==", kBool, "(isNamed($0.socketPath(), $1) || $0.text() == $1)", kSockAddr, kString},
    {"==", kBool, "(isNamed($1.socketPath(), $0) || $1.text() == $0)", kString, kSockAddr},
    {"!=", kBool, "($0.text() != $1.text())", kSockAddr, kSockAddr},
    {"!=", kBool, "(!isNamed($0.socketPath(), $1) && $0.text() != $1)", kSockAddr, kString},
    {"!=", kBool, "(!isNamed($1.socketPath(), $0) && $1.text() != $0)", kString, kSockAddr},
    {"==", kBool, "($0 == $1)", kInt, kInt},
    {"==", kBool, "($0 == $1)", kString, kString},
    {"==", kBool, "($0 == $1)", kBool, kBool},
    {"!=", kBool, "($0 != $1)", kInt, kInt},
    {"!=", kBool, "($0 != $1)", kString, kString},
    {"!=", kBool, "($0 != $1)", kBool, kBool},
    {"<", kBool, "($0 < $1)", kInt, kInt},
    {"<=", kBool, "($0 <= $1)", kInt, kInt},
    {">", kBool, "($0 > $1)", kInt, kInt},
    {">=", kBool, "($0 >= $1)", kInt, kInt},
    {"<", kBool, "($0 < $1)", kString, kString},
    {"<=", kBool, "($0 <= $1)", kString, kString},
    {">", kBool, "($0 > $1)", kString, kString},
    {">=", kBool, "($0 >= $1)", kString, kString},
    {"[]", kMapped, "$0.at($1)", kMap, kKey},
    {"[]", kString, "$0.element($1)", kArray, kInt},
    {"[]", kInt, "byteAt($0, $1)", kString, kInt},
    {"in", kBool, "$0.contains($1)", kSet, kKey},
    {"in", kBool, "$0.contains($1)", kMap, kKey},
    {"in", kBool, "hasElement($0.strings(), $1)", kArray, kString},
};

constexpr Row kFunctions[] = {
    // Sets, maps, strings and argv.
    {"contains", kBool, "$0.contains($1)", kSet, kKey},
    {"contains", kBool, "$0.contains($1)", kMap, kKey},
    {"contains", kBool, "hasElement($0.strings(), $1)", kArray, kString},
    {"contains", kBool, "($0.find($1) != std::string::npos)", kString, kString},
    {"get", kMapped, "$0.get($1, $2)", kMap, kKey, kMapped},
    {"size", kInt, "$0.size()", kSet},
    {"size", kInt, "$0.size()", kMap},
    {"size", kInt, "$0.size()", kArray},
    {"size", kInt, "$0.size()", kBuffer},
    {"size", kInt, "Int($0.socketAddress().bytes().size())", kSockAddr},
    {"size", kInt, "Int($0.size())", kString},
    {"startsWith", kBool, "$0.starts_with($1)", kString, kString},
    {"endsWith", kBool, "$0.ends_with($1)", kString, kString},
    {"find", kInt, "Int($0.find($1))", kString, kString},
    {"substr", kString, "substring($0, $1, INT64_MAX)", kString, kInt},
    {"substr", kString, "substring($0, $1, $2)", kString, kInt, kInt},
    {"toInt", kInt, "parseInt($0)", kString},
    {"toString", kString, "show($0)", kInt},
    {"toString", kString, "$0", kString},
    {"toBytes", kString, "toBytes($0)", kInt},
    {"fromBytes", kInt, "fromBytes($0)", kString},
    {"bytes", kString, "$0.bytes($1)", {Kind::Pointer}, kInt},
    {"fromByte", kString, "fromByte($0)", kInt},
    {"hex", kString, "toHex($0)", kString},
    {"replace", kString, "replaceAll($0, $1, $2)", kString, kString, kString},
    {"lines", kStrings, "linesOf($0)", kString},

    // Paths.
    {"entry", kPath, "$0.entry()", kPath},
    {"basename", kString, "baseName($0)", kString},
    {"dirname", kString, "dirName($0)", kString},
    {"isInDir", kBool, "isInDir($0, $1)", kPath, kString},
    {"isInDir", kBool, "isInDir($0, $1)", kPath, kStrings},
    {"matches", kBool, "matches($0, $1)", kPath, kString},
    {"matches", kBool, "matches($0, $1)", kPath, kStrings},
    {"matches", kBool, "matchesText($0, $1)", kString, kString},
    {"isInDir", kBool, "isInDir($0.socketPath(), $1)", kSockAddr, kString},
    {"matches", kBool, "(matches($0.socketPath(), $1) || matchesText($0.text(), $1))", kSockAddr,
     kString},
    {"path", kPath, "$0.descriptorPath()", kInteger},
    {"path", kPath, "$0.socketPath()", kSockAddr},
    {"path", kPath, "pathOfDescriptor($0)", kInt},
    {"path", kPath, "namedPath($0)", kString},
    {"parent", kPath, "$0.parent()", kPath},
    {"walk", kPath, "$0.walk()", kPath},
    {"walk", kPath, "walkedPath($0)", kString},

    // The caller.
    {"pid", kInt, "Int(caller().pid())"},
    {"tid", kInt, "Int(caller().tid())"},
    {"uid", kInt, "Int(caller().credentials().uid)"},
    {"euid", kInt, "Int(caller().credentials().euid)"},
    {"gid", kInt, "Int(caller().credentials().gid)"},
    {"egid", kInt, "Int(caller().credentials().egid)"},
    {"executable", kPath, "executablePath()"},
};

constexpr Row kFacts[] = {
    {"callName", kString, "std::string(caller().call().info().name)"},
    {"raw", kString, "$0.raw()", kPath},
    {"mappedFiles", kPaths, "mappedFiles($0, $1, false)", kInt, kInt},
    {"movedFiles", kPaths, "movedFiles($0, $1)", kPath, kPath},
    {"sharedFiles", kPaths, "mappedFiles($0, $1, true)", kInt, kInt},

    // The steps of a lookup.
    {"followsLast", kBool, "$0.lookup().followsLast", kPath},
    {"dirfd", kInt, "Int($0.lookup().dirfd)", kPath},
    {"remainder", kString, "$0.step().remainder", kPath},
    {"linkText", kString, "$0.step().linkText", kPath},
    {"isFollowed", kBool, "$0.step().isFollowed", kPath},
    {"destination", kPath, "$0.destination()", kPath},

    // Facts about a file.
    {"exists", kBool, "$0.facts().exists", kPath},
    {"owner", kInt, "ownerOf($0)", kPath},
    {"group", kInt, "groupOf($0)", kPath},
    {"type", kInt, "fileType($0)", kPath},
    {"mode", kInt, "Int($0.facts().mode & 07777)", kPath},
    {"links", kInt, "Int($0.facts().links)", kPath},
    {"fileSize", kInt, "Int($0.facts().size)", kPath},
    {"isFile", kBool, "(fileType($0) == 0100000)", kPath},
    {"isDir", kBool, "(fileType($0) == 0040000)", kPath},
    {"isFifo", kBool, "(fileType($0) == 0010000)", kPath},
    {"isSocket", kBool, "(fileType($0) == 0140000)", kPath},
    {"isUnlinked", kBool, "$0.facts().isUnlinked", kPath},
    {"openFlags", kInt, "flagsOf($0)", kInteger},
    {"isOpenForWriting", kBool, "isWritable($0)", kInteger},
    {"isSymlink", kBool, "(fileType($0.entry()) == 0120000)", kPath},
    {"identity", kString, "fileIdentity($0)", kPath},
    {"isShared", kBool, "isShared($0, Int(caller().credentials().euid))", kPath},
    {"allows", kBool, "allows($0, $1, $2, $3)", kPath, kInt, kInt, kInt},

    // Socket addresses and messages.
    {"family", kInt, "Int($0.socketAddress().family())", kSockAddr},
    {"port", kInt, "Int($0.socketAddress().port().value_or(-1))", kSockAddr},
    {"host", kString, "$0.host()", kSockAddr},
    {"isInNet", kBool, "isInNet($0, $1)", kSockAddr, kString},
    {"isInNet", kBool, "isInNet($0, $1)", kSockAddr, kStrings},
    {"address", kSockAddr, "$0.localAddress()", kInteger},
    {"peer", kSockAddr, "$0.peer()", kMessage},
    {"data", kBuffer, "$0.data()", kMessage},
    {"isNull", kBool, "$0.isNull()", {Kind::AnyPointer}},
};

constexpr Row kInterpreters[] = {{"interpreters", kPaths, "programFiles($0)", kPath}};

constexpr Row kTransfers[] = {
    {"readOffset", kInteger, "transferOffset($0, false)", kInteger},
    {"writeOffset", kInteger, "transferOffset($0, true)", kInteger},
    {"byteCount", kInteger, "transferCount($0)", kInteger},
};

constexpr Row kLoads[] = {{"load", kString, "load($0)", kString}};

constexpr Row kSaves[] = {
    {"save", kVoid, "doSave($0, $1)", kString, kString},
    {"append", kVoid, "doAppend($0, $1)", kString, kString},
};

constexpr Row kCopies[] = {
    {"copyFile", kVoid, "doCopy($0, $1, 0, INT64_MAX)", kPath, kString},
    {"copyFile", kVoid, "doCopy($0, $1, $2, $3)", kPath, kString, kInt, kInt},
};

constexpr Row kContainerChanges[] = {
    {"add", kVoid, "$0.add($1)", kSet, kKey},
    {"insert", kVoid, "$0.add($1)", kSet, kKey},
    {" put", kVoid, "$0.put($1, $2)", kMap, kKey, kMapped},
    {"remove", kVoid, "$0.remove($1)", kSet, kKey},
    {"remove", kVoid, "$0.remove($1)", kMap, kKey},
    {"erase", kVoid, "$0.remove($1)", kSet, kKey},
    {"erase", kVoid, "$0.remove($1)", kMap, kKey},
    {"clear", kVoid, "$0.clear()", kSet},
    {"clear", kVoid, "$0.clear()", kMap},
};

constexpr Row kActions[] = {
    {"set", kVoid, "$0.setNumber($1)", kInteger, kInt},
    {"set", kVoid, "$0.setText($1)", kPath, kString},
    {"set", kVoid, "$0.setText($1)", kCharPtr, kString},
    {"set", kVoid, "$0.setText($1)", kBuffer, kString},
    {"set", kVoid, "$0.setText($1)", {Kind::Pointer}, kString},
    {"set", kVoid, "$0.setText($1)", kSockAddr, kString},
    {"set", kVoid, "$0.setElement($1, $2)", kArray, kInt, kString},
    {"add", kVoid, "$0.addElement($1)", kArray, kString},
    {"remove", kVoid, "$0.removeElement($1)", kArray, kInt},
    {"switchTo", kVoid, "doSwitch($0, {})", kString},
    {"switchTo", kVoid, "doSwitch($0, $1)", kString, {Kind::Map, Kind::String, Kind::String}},
};

struct FieldRow {
  std::string_view structName;
  std::string_view name;
  std::size_t offset;
  std::size_t size;
  bool isSigned;
};

#define FIELD(type, name, member)                                                           \
  FieldRow {                                                                                \
    #type, name, offsetof(struct type, member), sizeof(std::declval<struct type>().member), \
        std::is_signed_v<decltype(std::declval<struct type>().member)>                      \
  }

constexpr FieldRow kFields[] = {
    FIELD(open_how, "flags", flags),
    FIELD(open_how, "mode", mode),
    FIELD(open_how, "resolve", resolve),
    FIELD(clone_args, "flags", flags),
    FIELD(rlimit, "cur", rlim_cur),
    FIELD(rlimit, "max", rlim_max),
    FIELD(timespec, "sec", tv_sec),
    FIELD(timespec, "nsec", tv_nsec),
    FIELD(timeval, "sec", tv_sec),
    FIELD(timeval, "usec", tv_usec),
    FIELD(stat, "mode", st_mode),
    FIELD(stat, "uid", st_uid),
    FIELD(stat, "gid", st_gid),
    FIELD(stat, "size", st_size),
    FIELD(statx, "mode", stx_mode),
    FIELD(statx, "uid", stx_uid),
    FIELD(statx, "gid", stx_gid),
    FIELD(statx, "size", stx_size),
    {"int", "value", 0, sizeof(int), true},
    {"uint32_t", "value", 0, sizeof(std::uint32_t), false},
    {"socklen_t", "value", 0, sizeof(std::uint32_t), false},
    {"uint64_t", "value", 0, sizeof(std::uint64_t), false},
    {"int64_t", "value", 0, sizeof(std::int64_t), true},
    {"fd_pair", "first", 0, sizeof(int), true},
    {"fd_pair", "second", sizeof(int), sizeof(int), true},
};

constexpr FieldRow kTextFields[] = {
    FIELD(utsname, "sysname", sysname), FIELD(utsname, "nodename", nodename),
    FIELD(utsname, "release", release), FIELD(utsname, "version", version),
    FIELD(utsname, "machine", machine), FIELD(utsname, "domainname", domainname),
};

// Each row becomes a copy of `model`.
void addRows(Table& table, std::span<const Row> rows, const Builtin& model = {}) {
  for (const Row& row : rows) {
    Builtin& builtin = table.emplace_back(model);
    builtin.name = row.name;
    builtin.parameters = {row.first, row.second, row.third, row.fourth};
    std::erase(builtin.parameters, kVoid);
    builtin.result = row.result;
    builtin.code = row.code;
  }
}

void addWithMessage(Table& table, const Row& row, Effects effects) {
  addRows(table, {&row, 1}, {.effects = effects, .takesMessage = true});
}

Table makeTable() {
  Table table;
  addRows(table, kConversions);
  addRows(table, kOperators);
  addRows(table, kFunctions);
  addRows(table, kFacts, {.isFact = true});
  addRows(table, kInterpreters, {.isFact = true, .trait = "FollowsCode"});
  addRows(table, kTransfers, {.isFact = true, .trait = "FollowsData"});
  addRows(table, kLoads, {.isFact = true, .opensFiles = true});
  addRows(table, kSaves, {.effects = WritesState, .opensFiles = true});
  addRows(table, kCopies, {.effects = Acts | WritesState, .opensFiles = true});
  addRows(table, kContainerChanges, {.changesFirst = true});
  addRows(table, kActions, {.effects = Acts});
  addRows(table, {{{"fake", kVoid, "doFake($0)", kInt}}}, {.effects = Acts | NeedsEntry});
  addRows(table, {{{"about", kVoid, "call().setEventPath($0)", kString}}}, {.effects = Logs});
  addRows(table, {{{"skipAfter", kVoid, "call().skipExit()"}}}, {.effects = Logs | NeedsEntry});
  addWithMessage(table, {"abort", kVoid, "doAbort($0, $*)", kInt}, Acts | NeedsEntry);
  addWithMessage(table, {"kill", kVoid, "doKill($0, $*)", kInt}, Acts);
  addWithMessage(table, {"killTree", kVoid, "doKillTree($*)"}, Acts);
  addWithMessage(table, {"log", kVoid, "doLog($*)"}, Logs);
  addWithMessage(table, {"report", kVoid, "doReport($*)"}, Logs);
  addWithMessage(table, {"syslog", kVoid, "doSyslog($*)"}, Logs);
  addWithMessage(table, {"makeCall", kInt, "doMakeCall($0, {$+})", kString}, Acts);
  addWithMessage(table, {"format", kString, "$*"}, Pure);
  for (const FieldRow& field : kTextFields) {
    table.push_back({field.name,
                     {{.kind = Kind::Struct, .structName = field.structName}},
                     kCharPtr,
                     fmt::format("$0.textField({}, {})", field.offset, field.size)});
  }
  for (const FieldRow& field : kFields) {
    table.push_back(
        {field.name,
         {{.kind = Kind::Struct, .structName = field.structName}},
         kInteger,
         fmt::format("$0.field({}, {}, {})", field.offset, field.size, field.isSigned)});
  }
  // Overloads stay in the order of their rows.
  Table sorted;
  for (Builtin& builtin : table) {
    const auto place = std::ranges::upper_bound(sorted, builtin.name, {}, &Builtin::name);
    sorted.insert(place, std::move(builtin));
  }
  return sorted;
}

const Table& table() {
  static const Table kTable = makeTable();
  return kTable;
}

}  // namespace

std::span<const Builtin> findBuiltins(std::string_view name) {
  return std::ranges::equal_range(table(), name, {}, &Builtin::name);
}

std::vector<std::string_view> builtinNames() {
  std::vector<std::string_view> names;
  for (const Builtin& builtin : table()) {
    if (std::isalpha(builtin.name.front()) != 0 && builtin.name != "in" &&
        (names.empty() || names.back() != builtin.name)) {
      names.push_back(builtin.name);
    }
  }
  return names;
}

}  // namespace chaperone::specc
