// {fmt}'s header-only form, compiled once for the whole monitor; see cmake/QuickStart.cmake.

#define FMT_HEADER_ONLY
#include <fmt/format.h>
