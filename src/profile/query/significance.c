/*
 * If a cost has not changed, its samples fall on the two sides like tosses of a coin, whose bias
 * follows from the weight of one sample on each side. A likelihood-ratio test says how unlikely
 * the observed split is, and Bonferroni's correction allows for the number of tests.
 */
#include "profile/query/significance.h"

#include <math.h>

/* The chance that any unchanged cost of one column is marked. */
#define FALSE_ALARM_RATE 0.01
/* A change must be this much of the cost itself, and this much of the whole. */
#define SMALLEST_RELATIVE_CHANGE 0.05
#define SMALLEST_SHARE_OF_WHOLE 0.005

/* Fewer samples can prove nothing, so they are not tested and add nothing to the correction. */
enum {
    FEWEST_SAMPLES = 8
};

static bool is_testable(const struct change *change)
{
    return (double)change->before_samples + (double)change->after_samples >= FEWEST_SAMPLES;
}

/* 0 if it cannot be told. */
static double sample_weight(uint64_t weight, uint64_t samples, uint64_t all_weight,
                            uint64_t all_samples)
{
    if (weight > 0)
        return (double)weight / (double)MAX(samples, 1);
    return all_samples > 0 ? (double)all_weight / (double)all_samples : 0;
}

static double deviance(double observed, double expected)
{
    return observed > 0 ? observed * log(observed / expected) : 0;
}

/* The two-sided chance of a split at least this uneven. */
static double chance_of(const struct change *change, const struct change *whole)
{
    double before =
        sample_weight(change->before, change->before_samples, whole->before, whole->before_samples);
    double after =
        sample_weight(change->after, change->after_samples, whole->after, whole->after_samples);
    double bias = before > 0 && after > 0 ? after / (before + after) : 0.5;
    double tosses = (double)change->before_samples + (double)change->after_samples;
    double expected = tosses * bias;
    double observed = (double)change->before_samples;
    if (fabs(observed - expected) <= 0.5)
        return 1;
    observed += observed > expected ? -0.5 : 0.5;
    double evidence = deviance(observed, expected) + deviance(tosses - observed, tosses - expected);
    return erfc(sqrt(MAX(evidence, 0)));
}

static enum significance judge(const struct change *change, const struct change *whole,
                               size_t tests)
{
    double size = fabs(change_amount(change));
    bool matters = size >= SMALLEST_RELATIVE_CHANGE * (double)change->before &&
                   size >= SMALLEST_SHARE_OF_WHOLE * (double)MAX(whole->before, whole->after);
    return matters && is_testable(change) &&
                   chance_of(change, whole) * (double)tests < FALSE_ALARM_RATE
               ? CHANGE_SIGNIFICANT
               : CHANGE_NOISE;
}

void significance_judge_all(struct cost_change *changes, size_t count, const struct change *whole)
{
    size_t self_tests = 0;
    size_t total_tests = 0;
    for (size_t i = 0; i < count; i++) {
        self_tests += is_testable(&changes[i].self);
        total_tests += is_testable(&changes[i].total);
    }
    for (size_t i = 0; i < count; i++) {
        changes[i].self.significance = judge(&changes[i].self, whole, self_tests);
        changes[i].total.significance = judge(&changes[i].total, whole, total_tests);
    }
}

enum significance significance_of_whole(const struct change *whole)
{
    return judge(whole, whole, 1);
}
