#include "model_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "chaperone/descriptor.h"
#include "chaperone/errors.h"

namespace anomaly {
namespace {

using namespace chaperone;

constexpr std::string_view kMark = "chaperone-model";
constexpr std::array kUses{"bind", "change", "map", "reach", "read", "run", "to", "with", "write"};

std::string line(std::string_view start, std::initializer_list<std::string_view> fields) {
  std::string text(start);
  for (const std::string_view field : fields) {
    text += field.empty() ? "" : " " + quoteField(field);
  }
  return text + "\n";
}

}  // namespace

Model parseModel(const std::vector<RuleLine>& lines, const std::string& file) {
  if (lines.empty() || lines.front().fields.front() != kMark) {
    throw Error(file + " is no model; make one with -p action=learn");
  }
  if (lines.front().fields.back() != "1") {
    lines.front().reject("this release reads only version 1");
  }
  Model model;
  Automaton* program = nullptr;
  State* state = nullptr;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    std::vector<std::string> fields = lines[i].fields;
    const std::size_t count = fields.size() - 1;
    fields.resize(4);
    const std::string& word = fields[0];
    if (word == "directory" && count == 1) {
      model.directories.insert(fields[1]);
    } else if (word == "file" && count == 2) {
      model.builds[fields[1]] = fields[2];
    } else if (word == "program" && count == 1) {
      program = &model.programs[fields[1]];
      state = nullptr;
    } else if (word == "state" && program != nullptr && (count == 2 || count == 3)) {
      state = &(*program)[{fields[1], fields[2]}];
      state->function = fields[3];
    } else if (word == "after" && state != nullptr && (count == 1 || count == 2)) {
      state->after.insert({fields[1], fields[2]});
    } else if (std::ranges::count(kUses, word) > 0 && state != nullptr && count == 1) {
      state->arguments[word].insert(fields[1]);
    } else {
      lines[i].reject("a model has no line '" + word + "' with these fields here");
    }
  }
  return model;
}

Model readModel(const std::string& file) { return parseModel(readRuleFile(file), file); }

std::string textOf(const Model& model) {
  std::string text = line(kMark, {"1"});
  for (const std::string& directory : model.directories) {
    text += line("directory", {directory});
  }
  for (const auto& [module, build] : model.builds) {
    text += line("file", {module, build});
  }
  for (const auto& [name, program] : model.programs) {
    text += "\n" + line("program", {name});
    for (const auto& [key, state] : program) {
      text += line("  state", {key.call, key.place, state.function});
      for (const StateKey& before : state.after) {
        text += line("    after", {before.call, before.place});
      }
      for (const auto& [use, patterns] : state.arguments) {
        for (const std::string& pattern : patterns) {
          text += line("    " + use, {pattern});
        }
      }
    }
  }
  return text;
}

void updateModel(const std::string& file, const std::function<void(Model&)>& change) {
  const auto failure = [&] {
    return Error("cannot write the model " + file + ": " + std::strerror(errno));
  };
  const Descriptor directory(
      ::open(file.substr(0, file.rfind('/') + 1).c_str(), O_RDONLY | O_CLOEXEC));
  if (!directory) {
    throw failure();
  }
  ::flock(directory.get(), LOCK_EX);  // which not every file system has
  struct stat status{};
  const bool exists = ::stat(file.c_str(), &status) == 0;
  Model model = exists && status.st_size > 0 ? readModel(file) : Model{};
  change(model);
  const std::string text = textOf(model);
  if (text.size() > kMaxRuleFileSize) {
    throw Error("the model " + file + " would be over the limit of 4 MiB, and is left as it was");
  }
  const std::string part = file + ".part-" + std::to_string(::getpid());
  ::unlink(part.c_str());
  const Descriptor output(::open(part.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                 DEFFILEMODE & ~(S_IWGRP | S_IWOTH)));
  if (output && exists) {
    std::ignore =
        ::fchown(output.get(), status.st_uid, status.st_gid);  // root may learn for another
  }
  std::string_view rest = text;
  for (ssize_t count = 0;
       output && !rest.empty() && (count = ::write(output.get(), rest.data(), rest.size())) > 0;) {
    rest.remove_prefix(static_cast<std::size_t>(count));
  }
  if (!output || !rest.empty() ||
      (exists && ::fchmod(output.get(), status.st_mode & ACCESSPERMS) != 0) ||
      ::fsync(output.get()) != 0 || std::rename(part.c_str(), file.c_str()) != 0) {
    const int cause = errno;
    ::unlink(part.c_str());
    errno = cause;
    throw failure();
  }
}

}  // namespace anomaly
