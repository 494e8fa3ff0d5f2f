/* How records change a stored profile. */
#ifndef STACKTOP_PROFILE_MODEL_MODEL_INTERNAL_H
#define STACKTOP_PROFILE_MODEL_MODEL_INTERNAL_H

#include "profile/model/profile.h"
#include "profile/model/store.h"

/* profile.c */

/* Sets a fact about the run. */
void model_set_meta(struct profile *profile, const struct meta_record *meta);

/* Sets or withdraws a notice. */
void model_set_notice(struct profile *profile, const struct notice_record *notice);

/* events.c */

/*
 * The profile's event for one that the feed `serial` defines. `known` is the result of that feed's
 * last definition of it, or 0. Returns 0 on failure.
 */
event_id model_define_event(struct profile *profile, struct event_record given, event_id known,
                            uint32_t serial, struct error *error);

/* Converts a weight with `decimals` to those of the event. False if it overflows. */
MUST_CHECK bool event_convert(const struct event *event, uint32_t decimals, uint64_t *weight);

/* Adds to an event's grand total. False if that would overflow. */
MUST_CHECK bool event_account(struct event *event, struct amount amount);

/* calls.c: times are on the profile's clock. False if a sum overflows or a limit is passed. */
MUST_CHECK bool model_add_calls(struct profile *profile, const struct calls_record *calls);

/* Keeps one call of `thread` for the listing, if there is room. */
void model_add_call(struct profile *profile, const struct call_record *call,
                    const struct thread_record *thread);

/* The memory that traced calls hold. */
size_t traced_bytes(const struct traced_calls *traced);

/* Releases the traced calls. */
void traced_free(struct traced_calls *traced);

/* feed.c */

/* The memory that a feed's tables of ids hold. */
size_t feed_bytes(const struct profile_feed *feed);

/* Copies the locations that the feed can still refer to into `fresh`, and forgets other ids. */
void feed_move(struct profile_feed *feed, struct location_table *fresh);

/* cap.c: thins out the detail if the profile has outgrown its cap. */
void cap_enforce(struct profile *profile);

#endif
