#include "exporter/http/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"

#define OWN_USER "mali-exporter"
#define NOBODY 65534

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};
#define NO_CAPABILITIES                                                                            \
    {                                                                                              \
        .header.version = _LINUX_CAPABILITY_VERSION_3                                              \
    }

/* Once it is another user, stopping it takes CAP_KILL. */
static bool may_change_user(void)
{
    const uint32_t needed =
        CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID) | CAP_TO_MASK(CAP_KILL);
    struct capabilities own = NO_CAPABILITIES;

    return syscall(SYS_capget, &own.header, own.sets) == 0 &&
           (own.sets[0].effective & needed) == needed;
}

static bool look_up(const char *name, struct identity *identity)
{
    struct passwd entry, *found = NULL;
    char strings[4096];
    uint64_t number;

    if (getpwnam_r(name, &entry, strings, sizeof(strings), &found) == 0 && found) {
        identity->user = found->pw_uid;
        identity->group = found->pw_gid;
        return true;
    }
    if (!text_take_u64(&name, &number) || *name != '\0' || number >= UINT32_MAX)
        return false;
    identity->user = (uid_t)number;
    identity->group = (gid_t)number;
    return true;
}

static void choose_by_default(struct identity *identity)
{
    if (geteuid() != 0)
        return;
    (void)look_up(OWN_USER, identity);
    identity->changes = may_change_user();
    if (!identity->changes)
        log_warn("the HTTP process stays root, without capabilities: changing user takes "
                 "CAP_SETUID, CAP_SETGID and CAP_KILL");
}

int identity_choose(const char *name, struct identity *identity)
{
    *identity = (struct identity){.required = *name != '\0', .user = NOBODY, .group = NOBODY};
    if (!identity->required) {
        choose_by_default(identity);
        return 0;
    }
    if (!look_up(name, identity)) {
        log_error("--web.user=%s: there is no such user", name);
        return -ENOENT;
    }
    identity->changes = identity->user != geteuid();
    if (identity->changes && !may_change_user()) {
        log_error("--web.user=%s: changing user takes CAP_SETUID, CAP_SETGID and CAP_KILL", name);
        return -EPERM;
    }
    return 0;
}

static int change_user(const struct identity *identity)
{
    if (setgroups(0, NULL) == 0 &&
        setresgid(identity->group, identity->group, identity->group) == 0 &&
        setresuid(identity->user, identity->user, identity->user) == 0)
        return 0;
    if (identity->required)
        return -errno;
    /* As in a user namespace that maps only root. */
    log_warn("the HTTP process stays root, without capabilities: cannot become user %lu: %s",
             (unsigned long)identity->user, strerror(errno));
    return 0;
}

int privileges_drop(const struct identity *identity)
{
    struct capabilities none = NO_CAPABILITIES;

    /* This takes CAP_SETPCAP. Without it, no_new_privs keeps the bounding set out of reach. */
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0;)
        capability++;

    int error = identity->changes ? change_user(identity) : 0;

    if (error < 0)
        return error;
    /* The kernel empties the ambient set along with the permitted one. */
    if (syscall(SYS_capset, &none.header, none.sets) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
        return -errno;
    return 0;
}
