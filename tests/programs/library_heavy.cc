// Spends nearly all its time in the standard library, and prints the share of each cause.
#include <cstdio>
#include <ctime>
#include <map>
#include <string>
#include <vector>

namespace shop
{
struct Item {
    std::string title, maker;
};

volatile std::size_t sink;

__attribute__((noinline)) void copy_stock(const std::vector<Item> &stock)
{
    for (int round = 0; round < 4000; round++)
        sink = std::vector<Item>(stock).size();
}

__attribute__((noinline)) void index_prices(int count)
{
    std::map<std::string, int> prices;
    for (int i = 0; i < count; i++)
        prices[std::to_string(i % 5000)] = i;
    sink = prices.size();
}
} // namespace shop

int main()
{
    const std::vector<shop::Item> stock(1000, {std::string(40, 't'), std::string(40, 'm')});
    const std::clock_t start = std::clock();
    shop::copy_stock(stock);
    const std::clock_t middle = std::clock();
    shop::index_prices(1500000);
    std::printf("%f\n",
                static_cast<double>(middle - start) / static_cast<double>(std::clock() - start));
}
