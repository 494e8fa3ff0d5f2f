#include "base/units.h"

#include "base/attributes.h"

#include <inttypes.h>
#include <stdio.h>

static struct short_text with_unit(uint64_t value, double step, const char *const *units,
                                   size_t count)
{
    double scaled = (double)value;
    size_t unit = 0;
    for (; scaled >= 999.5 && unit + 1 < count; unit++)
        scaled /= step;
    int decimals = unit == 0 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f%s", decimals, scaled, units[unit]);
    return out;
}

struct short_text units_time(uint64_t nanoseconds)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    return with_unit(nanoseconds, 1000, units, COUNT_OF(units));
}

struct short_text units_scaled(uint64_t count)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", "E"};
    return with_unit(count, 1000, units, COUNT_OF(units));
}

struct short_text units_bytes(uint64_t bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    return with_unit(bytes, 1024, units, COUNT_OF(units));
}

struct short_text units_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text out = {0};
    char *at = out.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return out;
}

struct short_text units_decimal(uint64_t value, unsigned decimals)
{
    for (decimals = MIN(decimals, 19); decimals > 0 && value % 10 == 0; decimals--)
        value /= 10;
    uint64_t divisor = 1;
    for (unsigned i = 0; i < decimals; i++)
        divisor *= 10;
    struct short_text out;
    if (decimals == 0)
        snprintf(out.text, sizeof out.text, "%" PRIu64, value);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%0*" PRIu64, value / divisor,
                 (int)decimals, value % divisor);
    return out;
}

double units_percent(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

struct short_text units_share(uint64_t part, uint64_t whole)
{
    double percent = units_percent(part, whole);
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.1f%%", part < whole ? MIN(percent, 99.9) : percent);
    return out;
}
