#include "chaperone/glob.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "tests/runtime/error_of.h"
#include "tests/runtime/scratch_directory.h"

namespace chaperone {
namespace {

using testing::HasSubstr;

bool matches(std::string_view pattern, std::string_view path) {
  return Glob(pattern, "/no/start").matches(path);
}

TEST(Glob, OneStarStaysInAComponentAndTwoCross) {
  EXPECT_TRUE(matches("/no/*.h", "/no/a.h"));
  EXPECT_TRUE(matches("/no/*", "/no/.hidden"));
  EXPECT_FALSE(matches("/no/*.h", "/no/sys/a.h"));
  EXPECT_TRUE(matches("/no/**.h", "/no/sys/a.h"));
  EXPECT_TRUE(matches("/no/**/a.h", "/no/a.h"));
  EXPECT_TRUE(matches("/no/**/a.h", "/no/x/y/a.h"));
  EXPECT_FALSE(matches("/no/**/a.h", "/no/xa.h"));
  EXPECT_FALSE(matches("/no/**", "/no"));
}

TEST(Glob, AMatchedDirectoryCoversItsContents) {
  EXPECT_TRUE(matches("/no/keys", "/no/keys/a/b"));
  EXPECT_FALSE(matches("/no/keys", "/no/keys2"));
  EXPECT_TRUE(matches(".git", "/no/.git/config"));
  EXPECT_TRUE(matches("/", "/"));
  EXPECT_TRUE(matches("/", "/no"));
}

TEST(Glob, TheStartOfAPatternAnchorsIt) {
  EXPECT_TRUE(matches("*.pem", "/a/b/key.pem"));
  EXPECT_FALSE(matches("key", "/a/monkey"));
  EXPECT_TRUE(matches("**/b/c", "/a/b/c"));
  EXPECT_TRUE(matches("b/c", "/no/start/b/c"));
  EXPECT_FALSE(matches("b/c", "/a/b/c"));
  EXPECT_FALSE(matches("*", "pipe:[42]"));
  EXPECT_FALSE(matches("*", ""));
}

TEST(Glob, NormalisesDotsAndSlashes) {
  EXPECT_TRUE(matches(".", "/no/start/a"));
  EXPECT_TRUE(matches("../x//./*/./y/", "/no/x/a/y"));
  EXPECT_TRUE(matches("/../../no", "/no"));
}

TEST(Glob, TheStartDirectoryIsLiteral) {
  const Glob glob("./x", "/no/[a]*\\");
  EXPECT_TRUE(glob.matches("/no/[a]*\\/x"));
  EXPECT_FALSE(glob.matches("/no/ab/x"));
}

TEST(Glob, SetsAndEscapes) {
  EXPECT_TRUE(matches("[]a-c-]", "/]"));
  EXPECT_TRUE(matches("[]a-c-]", "/-"));
  EXPECT_FALSE(matches("[]a-c-]", "/d"));
  EXPECT_FALSE(matches("/a[!x]b", "/a/b"));
  EXPECT_TRUE(matches("a?", "/a\xff"));
  EXPECT_TRUE(matches("/no/\\*", "/no/*"));
  EXPECT_FALSE(matches("/no/\\*", "/no/a"));
}

TEST(Glob, MatchesEverySpellingOfItsLiteralPart) {
  const ScratchDirectory root;
  std::filesystem::create_directories(root / "usr/bin");
  std::filesystem::create_symlink("usr/bin", root / "bin");
  std::filesystem::create_symlink("dash", root / "usr/bin/sh");
  root.write("usr/bin/dash", "");

  const Glob shell("bin/sh", root.path());
  EXPECT_TRUE(shell.matches(root / "bin/sh"));
  EXPECT_TRUE(shell.matches(root / "usr/bin/sh"));
  EXPECT_TRUE(shell.matches(root / "usr/bin/dash"));
  EXPECT_FALSE(shell.matches(root / "usr/bin/bash"));
  EXPECT_TRUE(Glob("bin/*", root.path()).matches(root / "usr/bin/ls"));
  EXPECT_TRUE(Glob("bin/not/yet", root.path()).matches(root / "usr/bin/not/yet"));

  std::filesystem::create_symlink("bin/missing", root / "dangling");
  EXPECT_TRUE(Glob("./dangling", root.path()).matches(root / "usr/bin/missing"));
}

TEST(Glob, NamesWhatIsWrongWithAPattern) {
  const auto errorFor = [](const std::string& pattern) {
    return errorOf([&] { return Glob(pattern, "/"); });
  };
  EXPECT_EQ(errorFor(""), "bad glob '': it is empty");
  EXPECT_THAT(errorFor("a[b"), HasSubstr("not closed"));
  EXPECT_THAT(errorFor("a\\"), HasSubstr("nothing to escape"));
  EXPECT_THAT(errorFor("[z-a]"), HasSubstr("backwards"));
  EXPECT_THAT(errorFor("[[:digit:]]"), HasSubstr("named classes"));
  EXPECT_THAT(errorFor("[é]"), HasSubstr("ASCII"));
  EXPECT_THAT(errorFor("/*/../a"), HasSubstr("'..'"));
  EXPECT_THAT(errorFor("~/.ssh"), HasSubstr("'~'"));
  EXPECT_THAT(errorFor(std::string(Glob::kMaxSize + 1, 'a')), HasSubstr("limit is 4096"));
}

TEST(Glob, FinishesWhereBacktrackingWouldNot) {
  std::string pattern = "/";
  for (int i = 0; i < 100; ++i) {
    pattern += "**a";
  }
  EXPECT_FALSE(matches(pattern + "b", "/" + std::string(1000, 'a')));
}

// The dialect by its definition, for absolute patterns of letters, `?`, `[!a]` and stars.
bool naiveMatch(std::string_view pattern, std::string_view path) {
  if (pattern.empty()) {
    return path.empty() || path.front() == '/';
  }
  if (pattern.starts_with("/**/") && naiveMatch(pattern.substr(3), path)) {
    return true;
  }
  const bool crosses = pattern.starts_with("**");
  if (pattern.front() == '*' && naiveMatch(pattern.substr(crosses ? 2 : 1), path)) {
    return true;
  }
  if (path.empty() || (path.front() == '/' && pattern.front() != '/' && !crosses)) {
    return false;
  }
  switch (pattern.front()) {
    case '*':
      return naiveMatch(pattern, path.substr(1));
    case '[':
      return path.front() != 'a' && naiveMatch(pattern.substr(4), path.substr(1));
    default:
      return (pattern.front() == '?' || pattern.front() == path.front()) &&
             naiveMatch(pattern.substr(1), path.substr(1));
  }
}

std::string randomPath(std::mt19937& random, const std::vector<std::string>& pieces) {
  std::string path = "/no";
  for (auto components = 1 + (random() % 4); components > 0; --components) {
    path += '/';
    for (auto count = 1 + (random() % 2); count > 0; --count) {
      path += pieces[random() % pieces.size()];
    }
  }
  return path;
}

TEST(Glob, AgreesWithANaiveMatcher) {
  std::mt19937 random(1);
  int matched = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::string pattern = randomPath(random, {"a", "b", "?", "[!a]", "*", "**"});
    const Glob glob(pattern, "/");
    for (int i = 0; i < 10; ++i) {
      const std::string path = randomPath(random, {"a", "b", "ab"});
      ASSERT_EQ(glob.matches(path), naiveMatch(pattern, path)) << pattern << " on " << path;
      matched += glob.matches(path) ? 1 : 0;
    }
  }
  EXPECT_GT(matched, 2000);
  EXPECT_LT(matched, 18000);
}

TEST(Glob, DirectoriesWithTheSameProgressHoldTheSameMatches) {
  EXPECT_EQ(Glob(".env", "/").progressIn("/no/a"), Glob(".env", "/").progressIn("/b"));
  EXPECT_NE(Glob("/no/a/b", "/").progressIn("/no/a"), Glob("/no/a/b", "/").progressIn("/no/b"));
  std::mt19937 random(2);
  int alike = 0;
  for (int round = 0; round < 4000; ++round) {
    const std::string pattern = randomPath(random, {"a", "b", "?", "*", "**"});
    const Glob glob(pattern, "/");
    const std::string one = randomPath(random, {"a", "b"});
    const std::string other = randomPath(random, {"a", "b"});
    if (glob.matches(one) || glob.matches(other) ||
        glob.progressIn(one) != glob.progressIn(other)) {
      continue;
    }
    ++alike;
    for (int i = 0; i < 5; ++i) {
      const std::string rest = randomPath(random, {"a", "b"}).substr(3);
      ASSERT_EQ(glob.matches(one + rest), glob.matches(other + rest))
          << pattern << " on " << rest << " in " << one << " and " << other;
    }
  }
  EXPECT_GT(alike, 500);
}

TEST(GlobCovers, HoldsOnlyIfItMatchesAllThatTheOtherDoes) {
  std::minstd_rand random(1);
  const auto make = [&](std::initializer_list<const char*> pieces, unsigned most) {
    std::string text;
    for (auto count = 1 + (random() % most); count > 0; --count) {
      text += pieces.begin()[random() % pieces.size()];
    }
    return text;
  };
  int covered = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string first = make({"a", "b", "/", "*", "**", "?", "[ab]"}, 4);
    const std::string second = make({"a", "b", "/", "*", "**", "?", "[ab]"}, 5);
    const Glob wide(first, "/");
    const Glob narrow(second, "/");
    covered += wide.covers(narrow) ? 1 : 0;
    for (int sample = 0; sample < 40 && wide.covers(narrow); ++sample) {
      const std::string path = make({"/a", "/b", "/c", "/ab", "/ba", "/abc"}, 4);
      ASSERT_TRUE(wide.matches(path) || !narrow.matches(path))
          << first << ' ' << second << ' ' << path;
    }
  }
  EXPECT_GT(covered, 100);
}

}  // namespace
}  // namespace chaperone
