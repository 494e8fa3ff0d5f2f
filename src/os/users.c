#include "os/users.h"

#include "base/text.h"

#include <pwd.h>
#include <stdio.h>

/* By name, or with NULL by number. The result lasts until the next call. */
static const struct passwd *look_up_user(const char *name, uid_t user)
{
#ifdef STACKTOP_STATIC
    /* A static program cannot load the name services. */
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return NULL;
    const struct passwd *entry = fgetpwent(file);
    while (entry && !(name ? text_equal(entry->pw_name, name) : entry->pw_uid == user))
        entry = fgetpwent(file);
    fclose(file);
    return entry;
#else
    return name ? getpwnam(name) : getpwuid(user);
#endif
}

void user_name(uid_t user, char *out, size_t size)
{
    const struct passwd *entry = look_up_user(NULL, user);
    if (entry)
        snprintf(out, size, "%s", entry->pw_name);
    else
        snprintf(out, size, "%u", user);
}

const char *user_home(uid_t user)
{
    const struct passwd *entry = look_up_user(NULL, user);
    return entry ? entry->pw_dir : NULL;
}

bool user_find(const char *text, uid_t *user)
{
    uint64_t number;
    if (text_to_u64(text, &number)) {
        *user = (uid_t)number;
        return number < UINT32_MAX;
    }
    const struct passwd *entry = look_up_user(text, 0);
    if (entry)
        *user = entry->pw_uid;
    return entry != NULL;
}
