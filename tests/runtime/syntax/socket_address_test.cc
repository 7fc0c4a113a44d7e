#include "chaperone/socket_address.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <string>

#include "tests/runtime/error_of.h"

namespace chaperone {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

SocketAddress cut(std::string_view text, std::size_t size) {
  return SocketAddress(SocketAddress::parse(text).bytes().substr(0, size));
}

SocketAddress unixAddress(const std::string& name) {
  return SocketAddress(cut("/a", 2).bytes() + name);
}

TEST(SocketAddress, PrintsWhatItParses) {
  for (const char* text :
       {"1.2.3.4:80", "[::1]:65535", "[fe80::1%2]:0", "/a/path", "./here", "@abstract", "@"}) {
    EXPECT_EQ(SocketAddress::parse(text).text(), text);
  }
  const auto address = SocketAddress::parse("[::1]:443");
  EXPECT_EQ(address.family(), AF_INET6);
  EXPECT_EQ(address.host(), "::1");
  EXPECT_EQ(address.port(), 443);
}

TEST(SocketAddress, RejectsWhatIsNoAddress) {
  for (const std::string& text : {""s, "1.2.3.4"s, "1.2.3.4:65536"s, "1.2.3.4:-1"s, "::1:80"s,
                                  "[::1]"s, "localhost:80"s, "/a\0b"s, std::string(109, '/')}) {
    EXPECT_THAT(errorOf([&] { return SocketAddress::parse(text); }),
                HasSubstr("bad socket address"));
  }
}

TEST(SocketAddress, HasAHostExactlyWhenTheKernelTakesTheLength) {
  EXPECT_EQ(cut("1.2.3.4:80", 1).family(), AF_UNSPEC);
  EXPECT_EQ(cut("1.2.3.4:80", 15).port(), std::nullopt);
  EXPECT_EQ(cut("1.2.3.4:80", 15).text(), "AF_INET");
  EXPECT_EQ(cut("[::1]:80", 23).host(), std::nullopt);
  EXPECT_EQ(cut("[::1%7]:80", 24).text(), "[::1]:80");
}

TEST(SocketAddress, ReadsAnUnspecifiedFamilyAsIpv4) {
  const SocketAddress address("\0\0"s + SocketAddress::parse("10.2.3.4:53").bytes().substr(2));
  EXPECT_EQ(address.family(), AF_UNSPEC);
  EXPECT_EQ(address.port(), 53);
  EXPECT_TRUE(address.isInNetwork("10.0.0.0/8"));
  EXPECT_EQ(address.text(), "10.2.3.4:53");
  EXPECT_EQ(SocketAddress(std::string(16, '\0')).text(), "AF_UNSPEC");
}

TEST(SocketAddress, FollowsTheRulesForUnixNames) {
  EXPECT_EQ(unixAddress("/no/nul").unixPath(), "/no/nul");
  EXPECT_EQ(unixAddress("/a\0junk"s).unixPath(), "/a");
  EXPECT_EQ(SocketAddress::parse(std::string(108, '/')).bytes().size(), 110U);
  EXPECT_EQ(unixAddress("").unixPath(), std::nullopt);
  EXPECT_EQ(unixAddress("\0a\0b"s).unixPath(), std::nullopt);
  EXPECT_EQ(unixAddress("\0a\0b"s).text(), "@a\0b"s);
  EXPECT_EQ(unixAddress("1.2.3.4:80").text(), "./1.2.3.4:80");
}

TEST(SocketAddress, KnowsItsNetworks) {
  const auto isIn = [](std::string_view text, std::string_view block) {
    return SocketAddress::parse(text).isInNetwork(block);
  };
  EXPECT_TRUE(isIn("172.31.0.1:1", "172.16.0.0/12"));
  EXPECT_FALSE(isIn("172.32.0.1:1", "172.16.0.0/12"));
  EXPECT_TRUE(isIn("[::ffff:10.0.0.1]:1", "10.0.0.0/8"));
  EXPECT_TRUE(isIn("10.0.0.1:1", "::ffff:10.0.0.1"));
  EXPECT_TRUE(isIn("[febf::1]:1", "fe80::/10"));
  EXPECT_FALSE(isIn("[::1]:1", "0.0.0.0/0"));
  EXPECT_FALSE(isIn("10.0.0.1:1", "::/0"));
  EXPECT_FALSE(isIn("/a", "0.0.0.0/0"));
  for (const char* block : {"", "10.0.0.0/33", "10.0.0.0/", "10/8", "::/129"}) {
    EXPECT_THAT(errorOf([&] { return isIn("/a", block); }), HasSubstr("bad network"));
  }
}

}  // namespace
}  // namespace chaperone
