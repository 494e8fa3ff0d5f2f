/* Numbers as people read them. Results are values: `printf("%s", units_time(ns).text)`. */
#ifndef STACKTOP_BASE_UNITS_H
#define STACKTOP_BASE_UNITS_H

#include <stdint.h>

struct short_text {
    char text[48];
};

/* Three significant digits and a unit, in ASCII: "850 ns", "12.8 ms", "3.20 s", "1250 s". */
struct short_text units_time(uint64_t nanoseconds);

/* Exact, with thousands separators: "26,104". */
struct short_text units_count(uint64_t count);

/* Three significant digits and a decimal prefix: "999", "26.1k", "1.50G". */
struct short_text units_scaled(uint64_t count);

/* Three significant digits and a binary prefix: "512 B", "1.50 MiB". */
struct short_text units_bytes(uint64_t bytes);

/* Exactly `value` / 10^`decimals`, without trailing zeroes: "12", "0.25". At most 19 decimals. */
struct short_text units_decimal(uint64_t value, unsigned decimals);

/* `part` as a percentage of `whole`; 0 if `whole` is 0. */
double units_percent(uint64_t part, uint64_t whole);

/* The same as text: "49.1%". Only all of the whole reads 100.0%. */
struct short_text units_share(uint64_t part, uint64_t whole);

#endif
