#include "profile/model/weight.h"

#include "base/text.h"

#include <math.h>

bool weight_is_time(const struct event_record *event)
{
    return text_equal(event->unit, UNIT_NANOSECONDS);
}

struct short_text weight_text(const struct event_record *event, uint64_t weight)
{
    uint64_t whole = weight;
    for (uint32_t i = 0; i < event->decimals && whole > 0; i++)
        whole /= 10;
    if (weight_is_time(event))
        return units_time(whole);
    if (text_equal(event->unit, UNIT_BYTES))
        return units_bytes(whole);
    if (event->decimals == 0 || whole >= 1000)
        return units_scaled(whole);
    uint32_t decimals = event->decimals;
    for (; decimals > 0 && weight >= 1000; decimals--)
        weight = weight / 10 + (weight < 10000 && weight % 10 >= 5);
    return units_decimal(weight, decimals);
}

struct short_text weight_change_text(const struct event_record *event, double change)
{
    double size = round(fabs(change));
    if (!(size >= 1))
        return (struct short_text){"0"};
    uint64_t weight = size < 0x1p64 ? (uint64_t)size : UINT64_MAX;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%c%.40s", change < 0 ? '-' : '+',
             weight_text(event, weight).text);
    return out;
}

struct short_text weight_exact(const struct event_record *event, uint64_t weight)
{
    return units_decimal(weight, event->decimals);
}

uint64_t weight_share(uint64_t weight, uint64_t part, uint64_t whole)
{
    if (whole == 0)
        return 0;
    uint64_t product;
    if (!__builtin_mul_overflow(weight, part, &product))
        return product / whole;
    unsigned __int128 share = (unsigned __int128)weight * part / whole;
    return share > UINT64_MAX ? UINT64_MAX : (uint64_t)share;
}
