// Functions that differ only in their parameters or arguments, and some without a symbol.
#include <cstdint>

static volatile uint64_t result;

namespace
{
inline __attribute__((always_inline)) void churn(uint64_t rounds)
{
    for (uint64_t i = 0; i < rounds; i++)
        result = result / 3 + i;
}
} // namespace

namespace shop
{
struct Cart {
    __attribute__((noinline)) void add(int rounds)
    {
        churn(static_cast<uint64_t>(rounds));
    }
    __attribute__((noinline)) void add(double rounds)
    {
        churn(static_cast<uint64_t>(rounds) + 1);
    }
};

template <int Extra> __attribute__((noinline)) void weigh(uint64_t rounds)
{
    churn(rounds + Extra);
}
} // namespace shop

int main(int count, char **)
{
    shop::Cart cart;
    cart.add(10000000 * count);
    cart.add(1e7 * count);
    shop::weigh<2>(10000000);
    shop::weigh<3>(10000000);
    // clang-format off
    [] { churn(5000000); }(); [] { churn(5000001); }();
    // clang-format on
    return 0;
}
