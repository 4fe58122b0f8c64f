// SPDX-License-Identifier: MIT
// Usage: ending_c ring|pins close|abort|cancel none|works|fails. See ending.cpp.
#include <p2p/p2p.h>

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FRAME_SIZE = 1 << 16 };
static const char* ending;
static const char* stop;
static p2p_peer* card;
static sem_t streaming;

static int is(const char* value, const char* wanted) { return strcmp(value, wanted) == 0; }

static void check(p2p_status status) {
    if (status != P2P_OK) {
        fprintf(stderr, "%s\n", p2p_error_message());
        exit(1);
    }
}

static void say(const char* line) {
    puts(line);
    fflush(stdout);
}

static int stop_card(void* unused) {
    (void)unused;
    if (is(stop, "fails"))
        return -1;
    say("stop");
    return getchar() == '\n' ? 0 : -1;
}

static void close_ring(void* ring) {
    if (is(ending, "abort"))
        p2p_ring_abort(ring);
    else
        p2p_ring_close(ring);
}

static void take_frames(p2p_ring* ring) {
    for (int n = 1; n <= 3 || is(ending, "cancel"); ++n) {
        p2p_frame frame;
        check(p2p_ring_next(ring, UINT64_MAX, &frame));
        p2p_ring_put(ring, &frame);
        if (n == 3) {
            say("streaming");
            sem_post(&streaming);
        }
    }
}

static void* use_ring(void* unused) {
    const p2p_ring_options options = {
        .size = sizeof options, .flags = P2P_RING_FREE_RUNNING, .frame_size = FRAME_SIZE};
    p2p_ring* ring = NULL;
    p2p_ring_info info;
    check(p2p_ring_open(card, NULL, &options, &ring));
    pthread_cleanup_push(close_ring, ring);
    if (!is(stop, "none"))
        check(p2p_ring_set_stop(ring, stop_card, NULL));
    check(p2p_ring_describe(ring, &info));
    printf("start %#" PRIx64, info.marker_address);
    for (uint32_t slot = 0; slot < info.slots; ++slot)
        printf(" %#" PRIx64, info.slot_addresses[slot]);
    say("");
    take_frames(ring);
    pthread_cleanup_pop(1);
    return unused;
}

static void* use_pins(void* unused) {
    p2p_pin* pin = NULL;
    p2p_marker* marker = NULL;
    p2p_guard* guard = NULL;
    p2p_pin_info info;
    uint64_t address = 0;
    check(p2p_pin_vram(card, NULL, FRAME_SIZE, 0, &pin));
    check(p2p_marker_vram(card, NULL, 0, &marker));
    if (!is(stop, "none"))
        check(p2p_guard_open(&pin, 1, &marker, 1, stop_card, NULL, &guard));
    check(p2p_pin_describe(pin, &info));
    check(p2p_marker_address(marker, &address));
    printf("start %#" PRIx64 " %#" PRIx64, address, info.segments[0].address);
    say("");
    check(p2p_marker_wait(marker, 3, UINT64_MAX, 0));
    say("streaming");
    (is(ending, "abort") ? p2p_marker_abort : p2p_marker_close)(marker);
    (is(ending, "abort") ? p2p_pin_abort : p2p_pin_close)(pin);
    p2p_guard_close(guard);
    return unused;
}

int main(int argc, char** argv) {
    pthread_t thread;
    if (argc != 4)
        return 2;
    ending = argv[2];
    stop = argv[3];
    sem_init(&streaming, 0, 0);
    check(p2p_peer_open(NULL, &card));
    pthread_create(&thread, NULL, is(argv[1], "ring") ? use_ring : use_pins, NULL);
    if (is(ending, "cancel")) {
        sem_wait(&streaming);
        pthread_cancel(thread);
    }
    pthread_join(thread, NULL);
    p2p_peer_close(card);
    return 0;
}
