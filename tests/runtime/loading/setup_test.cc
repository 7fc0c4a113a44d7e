#include "chaperone/setup.h"

#include <gmock/gmock.h>

#include "tests/runtime/error_of.h"

namespace chaperone {
namespace {

using testing::HasSubstr;

Setup with(const std::string& value) { return Setup({{"key", value}}, "/"); }

TEST(Parameters, AreReadByType) {
  EXPECT_TRUE(with("true").flag("key"));
  EXPECT_FALSE(with("no").flag("key"));
  EXPECT_EQ(with("-12").integer("key"), -12);
  EXPECT_EQ(with("b").choice("key", {"a", "b"}), "b");
}

TEST(Parameters, AnErrorNamesTheParameterTheValueAndTheValidOnes) {
  EXPECT_EQ(errorOf([] { return with("maybe").flag("key"); }),
            "parameter 'key' cannot be 'maybe'; use true or false");
  EXPECT_EQ(errorOf([] { return with("c\n").choice("key", {"a", "b"}); }),
            "parameter 'key' cannot be 'c\\n'; use one of: a, b");
  for (const char* value : {"", "0", "10", "3x", "1.5", "99999999999999999999"}) {
    EXPECT_THAT(errorOf([&] { return with(value).integer("key", 1, 9); }),
                HasSubstr("a whole number from 1 to 9"));
  }
  EXPECT_THAT(errorOf([] { return with("").text("other"); }), HasSubstr("not declared"));
}

}  // namespace
}  // namespace chaperone
