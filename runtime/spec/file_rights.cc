// What users other than the caller may do to a file.

#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "chaperone/spec_argument.h"
#include "chaperone/spec_values.h"
#include "runtime/base/file_status.h"

namespace chaperone::spec {
namespace {

constexpr Int kRoot = 0;

struct Account {
  std::vector<gid_t> groups;
  Int ownGroup = -1;  // one with the user's name and no other member, as useradd(8) makes
};

Account readAccount(uid_t user) {
  const passwd* entry = ::getpwuid(user);
  if (entry == nullptr) {
    return {};
  }
  const std::string name = entry->pw_name;
  const gid_t primary = entry->pw_gid;
  Account account;
  int count = 0;
  ::getgrouplist(name.c_str(), primary, nullptr, &count);
  account.groups.resize(static_cast<std::size_t>(count), primary);
  ::getgrouplist(name.c_str(), primary, account.groups.data(), &count);

  // Containers run any user in root's group.
  const group* own = primary != kRoot ? ::getgrgid(primary) : nullptr;
  if (own != nullptr && name == own->gr_name &&
      (own->gr_mem[0] == nullptr || (name == own->gr_mem[0] && own->gr_mem[1] == nullptr))) {
    account.ownGroup = primary;
  }
  return account;
}

// A directory service may take long to answer.
const Account& accountOf(Int user) {
  constexpr std::size_t kMostAccounts = 4096;
  static std::map<Int, Account> accounts;
  if (const auto known = accounts.find(user); known != accounts.end()) {
    return known->second;
  }
  if (accounts.size() == kMostAccounts) {
    accounts.clear();
  }
  return accounts[user] = readAccount(static_cast<uid_t>(user));
}

// Its entries for named users and groups, and for the owning group. See acl(5).
std::vector<posix_acl_xattr_entry> accessList(const std::string& path) {
  constexpr const char* kName = "system.posix_acl_access";
  std::string bytes(
      static_cast<std::size_t>(std::max<ssize_t>(::lgetxattr(path.c_str(), kName, nullptr, 0), 0)),
      '\0');
  if (bytes.empty() ||
      ::lgetxattr(path.c_str(), kName, bytes.data(), bytes.size()) != std::ssize(bytes)) {
    return {};
  }
  std::vector<posix_acl_xattr_entry> entries((bytes.size() - sizeof(posix_acl_xattr_header)) /
                                             sizeof(posix_acl_xattr_entry));
  std::memcpy(entries.data(), &bytes[sizeof(posix_acl_xattr_header)],
              entries.size() * sizeof(posix_acl_xattr_entry));
  return entries;
}

struct Person {
  Int user;
  Int group;

  [[nodiscard]] bool isIn(Int wanted) const {
    return wanted == group || std::ranges::count(accountOf(user).groups, wanted) > 0;
  }

  [[nodiscard]] bool has(Int rights, const std::string& path, const FileFacts& file) const {
    const auto includes = [&](Int bits) { return (bits & rights) == rights; };
    if (file.owner == user) {
      return includes(file.mode >> 6);
    }
    const Int groupBits = file.mode >> 3;  // with a list, its mask
    const std::vector<posix_acl_xattr_entry> list = accessList(path);
    bool isInClass = list.empty() && isIn(file.group);
    bool isAllowed = isInClass;
    for (const posix_acl_xattr_entry& entry : list) {
      if (entry.e_tag == ACL_USER && entry.e_id == user) {
        return includes(entry.e_perm & groupBits);
      }
      if ((entry.e_tag == ACL_GROUP && isIn(entry.e_id)) ||
          (entry.e_tag == ACL_GROUP_OBJ && isIn(file.group))) {
        isInClass = true;
        isAllowed = isAllowed || includes(entry.e_perm);
      }
    }
    return isInClass ? isAllowed && includes(groupBits) : includes(file.mode);
  }

  [[nodiscard]] bool canReach(std::string path) const {
    while (path.starts_with('/') && path != "/") {
      path = dirName(path);
      struct stat status{};
      if (::lstat(path.c_str(), &status) != 0 || !has(X_OK, path, factsOf(status))) {
        return false;
      }
    }
    return true;
  }
};

// In a user namespace, root's directories belong to an id that stands for all outsiders.
Int ownerOfRoot() {
  struct stat status{};
  return ::stat("/", &status) == 0 ? status.st_uid : kRoot;
}

}  // namespace

bool allows(const Arg& path, Int user, Int group, Int rights) {
  const FileFacts file = path.facts();
  const Person person{user, group};
  return file.exists &&
         (user == kRoot || (person.has(rights, path.text(), file) && person.canReach(path.text())));
}

bool isShared(const Arg& directory, Int user) {
  static const Int kSystem = ownerOfRoot();
  const FileFacts facts = directory.facts();
  if (!facts.exists) {
    return false;
  }
  if ((facts.owner != user && facts.owner != kRoot && facts.owner != kSystem) ||
      (facts.mode & S_IWOTH) != 0) {
    return true;
  }
  return (facts.mode & S_IWGRP) != 0 &&
         (facts.group != accountOf(user).ownGroup || !accessList(directory.text()).empty());
}

}  // namespace chaperone::spec
