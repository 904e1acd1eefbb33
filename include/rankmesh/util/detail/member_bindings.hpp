// What C++20 can say only with a literal list for each number of members: empty braces, and a structured binding.
#pragma once

#include <cstddef>
#include <type_traits>

namespace rankmesh::detail {

inline constexpr std::size_t most_bound_members = 48;

/// No bit-field can be passed to it.
template <class... Members>
void bind_by_reference(Members&...);

template <std::size_t Count>
struct MemberBinding;

#define RANKMESH_UP_TO_1(EACH) EACH(1)
#define RANKMESH_UP_TO_2(EACH) RANKMESH_UP_TO_1(EACH), EACH(2)
#define RANKMESH_UP_TO_3(EACH) RANKMESH_UP_TO_2(EACH), EACH(3)
#define RANKMESH_UP_TO_4(EACH) RANKMESH_UP_TO_3(EACH), EACH(4)
#define RANKMESH_UP_TO_5(EACH) RANKMESH_UP_TO_4(EACH), EACH(5)
#define RANKMESH_UP_TO_6(EACH) RANKMESH_UP_TO_5(EACH), EACH(6)
#define RANKMESH_UP_TO_7(EACH) RANKMESH_UP_TO_6(EACH), EACH(7)
#define RANKMESH_UP_TO_8(EACH) RANKMESH_UP_TO_7(EACH), EACH(8)
#define RANKMESH_UP_TO_9(EACH) RANKMESH_UP_TO_8(EACH), EACH(9)
#define RANKMESH_UP_TO_10(EACH) RANKMESH_UP_TO_9(EACH), EACH(10)
#define RANKMESH_UP_TO_11(EACH) RANKMESH_UP_TO_10(EACH), EACH(11)
#define RANKMESH_UP_TO_12(EACH) RANKMESH_UP_TO_11(EACH), EACH(12)
#define RANKMESH_UP_TO_13(EACH) RANKMESH_UP_TO_12(EACH), EACH(13)
#define RANKMESH_UP_TO_14(EACH) RANKMESH_UP_TO_13(EACH), EACH(14)
#define RANKMESH_UP_TO_15(EACH) RANKMESH_UP_TO_14(EACH), EACH(15)
#define RANKMESH_UP_TO_16(EACH) RANKMESH_UP_TO_15(EACH), EACH(16)
#define RANKMESH_UP_TO_17(EACH) RANKMESH_UP_TO_16(EACH), EACH(17)
#define RANKMESH_UP_TO_18(EACH) RANKMESH_UP_TO_17(EACH), EACH(18)
#define RANKMESH_UP_TO_19(EACH) RANKMESH_UP_TO_18(EACH), EACH(19)
#define RANKMESH_UP_TO_20(EACH) RANKMESH_UP_TO_19(EACH), EACH(20)
#define RANKMESH_UP_TO_21(EACH) RANKMESH_UP_TO_20(EACH), EACH(21)
#define RANKMESH_UP_TO_22(EACH) RANKMESH_UP_TO_21(EACH), EACH(22)
#define RANKMESH_UP_TO_23(EACH) RANKMESH_UP_TO_22(EACH), EACH(23)
#define RANKMESH_UP_TO_24(EACH) RANKMESH_UP_TO_23(EACH), EACH(24)
#define RANKMESH_UP_TO_25(EACH) RANKMESH_UP_TO_24(EACH), EACH(25)
#define RANKMESH_UP_TO_26(EACH) RANKMESH_UP_TO_25(EACH), EACH(26)
#define RANKMESH_UP_TO_27(EACH) RANKMESH_UP_TO_26(EACH), EACH(27)
#define RANKMESH_UP_TO_28(EACH) RANKMESH_UP_TO_27(EACH), EACH(28)
#define RANKMESH_UP_TO_29(EACH) RANKMESH_UP_TO_28(EACH), EACH(29)
#define RANKMESH_UP_TO_30(EACH) RANKMESH_UP_TO_29(EACH), EACH(30)
#define RANKMESH_UP_TO_31(EACH) RANKMESH_UP_TO_30(EACH), EACH(31)
#define RANKMESH_UP_TO_32(EACH) RANKMESH_UP_TO_31(EACH), EACH(32)
#define RANKMESH_UP_TO_33(EACH) RANKMESH_UP_TO_32(EACH), EACH(33)
#define RANKMESH_UP_TO_34(EACH) RANKMESH_UP_TO_33(EACH), EACH(34)
#define RANKMESH_UP_TO_35(EACH) RANKMESH_UP_TO_34(EACH), EACH(35)
#define RANKMESH_UP_TO_36(EACH) RANKMESH_UP_TO_35(EACH), EACH(36)
#define RANKMESH_UP_TO_37(EACH) RANKMESH_UP_TO_36(EACH), EACH(37)
#define RANKMESH_UP_TO_38(EACH) RANKMESH_UP_TO_37(EACH), EACH(38)
#define RANKMESH_UP_TO_39(EACH) RANKMESH_UP_TO_38(EACH), EACH(39)
#define RANKMESH_UP_TO_40(EACH) RANKMESH_UP_TO_39(EACH), EACH(40)
#define RANKMESH_UP_TO_41(EACH) RANKMESH_UP_TO_40(EACH), EACH(41)
#define RANKMESH_UP_TO_42(EACH) RANKMESH_UP_TO_41(EACH), EACH(42)
#define RANKMESH_UP_TO_43(EACH) RANKMESH_UP_TO_42(EACH), EACH(43)
#define RANKMESH_UP_TO_44(EACH) RANKMESH_UP_TO_43(EACH), EACH(44)
#define RANKMESH_UP_TO_45(EACH) RANKMESH_UP_TO_44(EACH), EACH(45)
#define RANKMESH_UP_TO_46(EACH) RANKMESH_UP_TO_45(EACH), EACH(46)
#define RANKMESH_UP_TO_47(EACH) RANKMESH_UP_TO_46(EACH), EACH(47)
#define RANKMESH_UP_TO_48(EACH) RANKMESH_UP_TO_47(EACH), EACH(48)

#define RANKMESH_BRACES(index) \
  {                            \
  }
#define RANKMESH_NAME(index) member_##index

#define RANKMESH_BIND(count)                                                                                        \
  template <>                                                                                                       \
  struct MemberBinding<count> {                                                                                     \
    template <class T, class... More>                                                                               \
    static constexpr bool initializes = requires { T{RANKMESH_UP_TO_##count(RANKMESH_BRACES), More()...}; };        \
                                                                                                                    \
    template <class T, class Visit>                                                                                 \
    static auto visit(T& value, Visit visit) {                                                                      \
      auto& [RANKMESH_UP_TO_##count(RANKMESH_NAME)] = value;                                                        \
      return visit(RANKMESH_UP_TO_##count(RANKMESH_NAME));                                                          \
    }                                                                                                               \
                                                                                                                    \
    template <class T>                                                                                              \
    static auto has_bit_field(T& value) {                                                                           \
      [[maybe_unused]] auto& [RANKMESH_UP_TO_##count(RANKMESH_NAME)] = value;                                       \
      return std::bool_constant<!requires { detail::bind_by_reference(RANKMESH_UP_TO_##count(RANKMESH_NAME)); }>(); \
    }                                                                                                               \
  };

// clang-format off
RANKMESH_BIND(1) RANKMESH_BIND(2) RANKMESH_BIND(3) RANKMESH_BIND(4) RANKMESH_BIND(5) RANKMESH_BIND(6)
RANKMESH_BIND(7) RANKMESH_BIND(8) RANKMESH_BIND(9) RANKMESH_BIND(10) RANKMESH_BIND(11) RANKMESH_BIND(12)
RANKMESH_BIND(13) RANKMESH_BIND(14) RANKMESH_BIND(15) RANKMESH_BIND(16) RANKMESH_BIND(17) RANKMESH_BIND(18)
RANKMESH_BIND(19) RANKMESH_BIND(20) RANKMESH_BIND(21) RANKMESH_BIND(22) RANKMESH_BIND(23) RANKMESH_BIND(24)
RANKMESH_BIND(25) RANKMESH_BIND(26) RANKMESH_BIND(27) RANKMESH_BIND(28) RANKMESH_BIND(29) RANKMESH_BIND(30)
RANKMESH_BIND(31) RANKMESH_BIND(32) RANKMESH_BIND(33) RANKMESH_BIND(34) RANKMESH_BIND(35) RANKMESH_BIND(36)
RANKMESH_BIND(37) RANKMESH_BIND(38) RANKMESH_BIND(39) RANKMESH_BIND(40) RANKMESH_BIND(41) RANKMESH_BIND(42)
RANKMESH_BIND(43) RANKMESH_BIND(44) RANKMESH_BIND(45) RANKMESH_BIND(46) RANKMESH_BIND(47) RANKMESH_BIND(48)
// clang-format on

}  // namespace rankmesh::detail
