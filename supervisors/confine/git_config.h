#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The user's git settings, as git itself reads them.

namespace confine {

struct GitSetting {
  std::string scope;
  std::string file;
  std::string key;
  std::string value;
};

// Those whose keys match the regular expression, in `file`, or with none in the user's and the
// system's files. Conditional includes are not followed. Nothing if git is missing, or too slow.
std::optional<std::vector<GitSetting>> readGitConfig(const std::string& file,
                                                     const std::string& keys, bool arePaths);

// The bytes of the name that git gives to the file's contents; "" if it cannot say.
std::string gitObjectName(const std::string& file);

using GitSettings = std::map<std::string, std::string>;

// The user's own, as they would be in a repository at one of `workPlaces`.
GitSettings usersGitSettings(const std::string& keys, const std::vector<std::string>& workPlaces);

// As git-config(1) spells it.
std::string gitSettingText(std::string_view key, std::string_view value);

}  // namespace confine
