#include <errno.h>

#include "collectors/apps/cgroup.h"
#include "collectors/apps/process.h"
#include "tests/unit/support/drm_users.h"

#define HEX64 "3f1c9a7be2d04c58a6b1f0e9d8c7b6a5f4e3d2c1b0a99887766554433221100f"
#define UUID "0b7e1c2a-9d3f-4e5a-8b6c-abcdefabcdef"
#define SESSION "0::/user.slice/user-1000.slice/user@1000.service"

static void services_lose_their_ids(void **state)
{
    static const char *const cases[][2] = {
        {"0::/system.slice/weston.service\n", "weston.service"},
        {"0::/system.slice/player-h264.service/worker\n", "player-h264.service"},
        {"0::/system.slice/k3s.service\n", "k3s.service"},
        {"0::/system.slice/system-kiosk.slice/kiosk@alice.service\n", "kiosk@.service"},
        {"0::/user.slice/user-1000.slice/session-c12.scope\n", "session.scope"},
        {"0::/user.slice/user-1000.slice/session-4.scope\n", "session.scope"},
        {SESSION "\n", "user@.service"},
        {SESSION "/app.slice/app-gnome-org.gnome.Maps-4411.scope\n",
         "app-gnome-org.gnome.Maps.scope"},
        {SESSION "/app.slice/vte-spawn-" UUID ".scope\n", "vte-spawn.scope"},
        {SESSION "/app.slice/snap.vlc.vlc." UUID ".scope\n", "snap.vlc.vlc.scope"},
        {"0::/system.slice/run-r0123456789abcdef0123456789abcdef.scope\n", "run.scope"},
        {"0::/system.slice/run-p812-i1112.service\n", "run.service"},
        {"0::/system.slice/docker-" HEX64 ".scope\n", "docker.scope"},
        {"0::/machine.slice/machine-qemu\\x2d7\\x2dtv.scope\n", "machine-qemu-tv.scope"},
        {"0::/kubepods/burstable/pod" UUID "/" HEX64 "\n", "kubepods"},
        {"0::/lxc.payload.signage\n", "lxc.payload.signage"},
        {"0::/../../system.slice/cage.service\n", "cage.service"},
        {"4:memory:/docker/" HEX64 "\n1:cpu,cpuacct:/\n0::/\n", "docker"},
        {"3:cpu:/system.slice\n1:name=systemd:/system.slice/x.service\n0::/y\n", "x.service"},
        {"0::/uid_1000/pid_77\n", "uid"},
        {"1:name=elogind:/c2\n", ""},
        {"0::/\n", ""},
        {"0:", ""},
        {"", ""},
    };
    char service[64];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cgroup_service(cases[i][0], service, sizeof(service));
        assert_string_equal(service, cases[i][1]);
    }
}

static void no_name_can_shift_the_fields(void **state)
{
    static const char *const names[] = {"a) S 9 9 9 9 (b", "\"\\\n\xe2\x82", "", ")"};
    struct drm_users *users = *state;
    struct process process;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        users_set_stat(users, 7, names[i], 150, 4242);
        assert_int_equal(process_identify(&users->rig->kernel, 7, &process), 0);
        assert_string_equal(process.app, names[i]);
        assert_int_equal(process.start_ticks, 4242);
        assert_near(process.cpu_seconds, 1.5, 0);
    }
    assert_int_equal(process_parse_stat("7 (cut) S 1 1 1 0 -1 0 0 0 0 0 5", &process), -EBADMSG);
    assert_int_equal(process_parse_stat(") (", &process), -EBADMSG);
}

static void a_thread_stands_for_its_process_until_the_pid_is_used_again(void **state)
{
    struct drm_users *users = *state;
    struct kernel *kernel = &users->rig->kernel;
    struct process process;

    users_spawn(users, 100, "browser");
    users_spawn(users, 105, "RenderThread");
    rig_write(users->rig, "/proc/105/status", "Name:\tTgid: 1\nTgid:\t100\nPid:\t105\n");
    assert_int_equal(process_identify(kernel, 105, &process), 0);
    assert_int_equal(process.pid, 100);
    assert_string_equal(process.service, "browser.service");
    users_set_stat(users, 100, "renamed", 10, 100);
    assert_int_equal(process_refresh(kernel, &process), 0);
    assert_string_equal(process.app, "renamed");
    users_set_stat(users, 100, "stranger", 0, 999);
    assert_int_equal(process_refresh(kernel, &process), -ESRCH);
    assert_string_equal(process.app, "renamed");
    assert_int_equal(process_identify(kernel, 555, &process), -ESRCH);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, users_set_up, users_tear_down)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(services_lose_their_ids),
        TEST(no_name_can_shift_the_fields),
        TEST(a_thread_stands_for_its_process_until_the_pid_is_used_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
