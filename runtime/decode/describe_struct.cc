#include "runtime/decode/describe_struct.h"

#include <linux/openat2.h>
#include <linux/sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <utime.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstring>
#include <ctime>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/decode/plain_values.h"

namespace chaperone {
namespace {

Value named(std::string_view setName, std::uint64_t bits) {
  return namedValue(setName, static_cast<std::int64_t>(bits));
}

template <std::integral T>
Value describe(T number) {
  return std::is_signed_v<T> ? signedValue(static_cast<std::int64_t>(number))
                             : unsignedValue(static_cast<std::uint64_t>(number));
}

Value describe(const timespec& time) {
  return objectValue(
      {{"sec", describe(time.tv_sec)}, {"nsec", namedValue("file_time", time.tv_nsec)}});
}

Value describe(const timeval& time) {
  return objectValue({{"sec", describe(time.tv_sec)}, {"usec", describe(time.tv_usec)}});
}

template <class Timer>
  requires requires(Timer timer) { timer.it_interval; }
Value describe(const Timer& timer) {
  return objectValue(
      {{"interval", describe(timer.it_interval)}, {"value", describe(timer.it_value)}});
}

template <class T>
Value describe(const std::array<T, 2>& pair) {
  return {.kind = Value::Kind::List, .fields = {{"", describe(pair[0])}, {"", describe(pair[1])}}};
}

Value describe(const struct stat& file) {
  return objectValue({{"type", named("file_mode", file.st_mode & S_IFMT)},
                      {"mode", modeValue(file.st_mode)},
                      {"size", describe(file.st_size)},
                      {"uid", describe(file.st_uid)},
                      {"gid", describe(file.st_gid)},
                      {"ino", describe(file.st_ino)}});
}

Value describe(const struct statx& file) {
  return objectValue({{"type", named("file_mode", file.stx_mode & S_IFMT)},
                      {"mode", modeValue(file.stx_mode)},
                      {"size", describe(file.stx_size)},
                      {"uid", describe(file.stx_uid)},
                      {"gid", describe(file.stx_gid)},
                      {"ino", describe(file.stx_ino)},
                      {"mask", named("statx", file.stx_mask)}});
}

Value fileSystemValue(std::uint32_t magic) {
  Value name = named("file_system", magic);
  return name.kind == Value::Kind::Symbol ? name : addressValue(magic);
}

Value describe(const struct statfs& system) {
  return objectValue({{"type", fileSystemValue(static_cast<std::uint32_t>(system.f_type))},
                      {"bsize", describe(system.f_bsize)},
                      {"blocks", describe(system.f_blocks)},
                      {"bavail", describe(system.f_bavail)}});
}

Value describe(const rlimit& limit) {
  const auto bound = [](rlim_t value) {
    return value == RLIM_INFINITY ? symbolValue("RLIM_INFINITY") : describe(value);
  };
  return objectValue({{"cur", bound(limit.rlim_cur)}, {"max", bound(limit.rlim_max)}});
}

Value describe(const rusage& usage) {
  return objectValue({{"utime", describe(usage.ru_utime)},
                      {"stime", describe(usage.ru_stime)},
                      {"maxrss", describe(usage.ru_maxrss)}});
}

Value describe(const tms& ticks) {
  return objectValue({{"utime", describe(ticks.tms_utime)},
                      {"stime", describe(ticks.tms_stime)},
                      {"cutime", describe(ticks.tms_cutime)},
                      {"cstime", describe(ticks.tms_cstime)}});
}

Value describe(const utimbuf& stamps) {
  return objectValue({{"actime", describe(stamps.actime)}, {"modtime", describe(stamps.modtime)}});
}

Value describe(const struct sysinfo& system) {
  return objectValue({{"uptime", describe(system.uptime)},
                      {"totalram", describe(system.totalram)},
                      {"freeram", describe(system.freeram)},
                      {"mem_unit", describe(system.mem_unit)}});
}

Value describe(const utsname& names) {
  const auto text = [](const auto& field) {
    return textValue({field, ::strnlen(field, sizeof field)});
  };
  return objectValue({{"sysname", text(names.sysname)},
                      {"nodename", text(names.nodename)},
                      {"release", text(names.release)},
                      {"machine", text(names.machine)}});
}

Value describe(const epoll_event& event) {
  return objectValue(
      {{"events", named("epoll_events", event.events)}, {"data", addressValue(event.data.u64)}});
}

Value describe(const open_how& how) {
  return objectValue({{"flags", named("open", how.flags)},
                      {"mode", modeValue(how.mode)},
                      {"resolve", named("resolve", how.resolve)}});
}

Value describe(const clone_args& args) {
  return objectValue({{"flags", named("clone_flags", args.flags)},
                      {"exit_signal", named("signal", args.exit_signal)},
                      {"stack", addressValue(args.stack)},
                      {"stack_size", describe(args.stack_size)}});
}

template <class T>
Value decode(const AnyStruct& argument) {
  T value{};
  argument.copyTo(&value, sizeof value);
  return describe(value);
}

struct Decoder {
  std::string_view structName;
  Value (*run)(const AnyStruct&);
};

constexpr std::array kDecoders{
    Decoder{"stat", decode<struct stat>},
    Decoder{"statx", decode<struct statx>},
    Decoder{"statfs", decode<struct statfs>},
    Decoder{"timespec", decode<timespec>},
    Decoder{"timeval", decode<timeval>},
    Decoder{"timespec_pair", decode<std::array<timespec, 2>>},
    Decoder{"timeval_pair", decode<std::array<timeval, 2>>},
    Decoder{"itimerspec", decode<itimerspec>},
    Decoder{"itimerval", decode<itimerval>},
    Decoder{"rlimit", decode<rlimit>},
    Decoder{"rusage", decode<rusage>},
    Decoder{"tms", decode<tms>},
    Decoder{"utimbuf", decode<utimbuf>},
    Decoder{"sysinfo", decode<struct sysinfo>},
    Decoder{"utsname", decode<utsname>},
    Decoder{"epoll_event", decode<epoll_event>},
    Decoder{"open_how", decode<open_how>},
    Decoder{"clone_args", decode<clone_args>},
    Decoder{"fd_pair", decode<std::array<int, 2>>},
    Decoder{"int", decode<int>},
    Decoder{"int64_t", decode<std::int64_t>},
    Decoder{"uint32_t", decode<std::uint32_t>},
    Decoder{"uint64_t", decode<std::uint64_t>},
    Decoder{"socklen_t", decode<std::uint32_t>},
};

}  // namespace

std::optional<Value> describeStruct(const AnyStruct& argument) {
  const auto* decoder =
      std::ranges::find(kDecoders, argument.info().structName, &Decoder::structName);
  return decoder == kDecoders.end() ? std::nullopt : std::optional(decoder->run(argument));
}

Value describeEpollEvent(std::string_view bytes) {
  epoll_event event{};
  bytes.copy(reinterpret_cast<char*>(&event), sizeof event);
  return describe(event);
}

}  // namespace chaperone
