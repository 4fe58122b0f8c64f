// SPDX-License-Identifier: MIT
// Captures frames into VRAM from C, and saves them to a file.
#include <p2p/p2p.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FRAME_SIZE = 1 << 20, SLOTS = 4 };
static const uint64_t timeout = UINT64_C(60000000000);

// Write these to your card's registers. This example prints them for another program to use.
static void start_card(const p2p_ring_info* info) {
    printf("%#" PRIx64 " %#" PRIx64, info->marker_address, info->credit_address);
    for (uint32_t i = 0; i < info->slots; ++i)
        printf(" %#" PRIx64, info->slot_addresses[i]);
    printf("\n");
    fflush(stdout);
}

// Halt your card's DMA engine here, and return 0 once it is idle. Otherwise gpup2p stops it. This
// example has no access to the card, so it only checks that no more frames arrive.
static int stop_card(void* ring) {
    const uint64_t quiet = UINT64_C(200000000);
    p2p_frame frame;
    for (int held = 0; held <= SLOTS; ++held) {
        if (p2p_ring_next(ring, quiet, &frame) == P2P_TIMED_OUT)
            return 0;
    }
    return -1;
}

static p2p_status capture(p2p_ring* ring, uint64_t frames, FILE* file) {
    static char copy[FRAME_SIZE];
    p2p_ring_info info;
    p2p_status status = p2p_ring_describe(ring, &info);
    if (status == P2P_OK)
        status = p2p_ring_set_stop(ring, stop_card, ring);
    if (status == P2P_OK)
        start_card(&info);
    for (uint64_t n = 0; n < frames && status == P2P_OK; ++n) {
        p2p_frame frame;
        status = p2p_ring_next(ring, timeout, &frame);
        if (status != P2P_OK)
            break;
        p2p_copy_from_mapping(copy, frame.data, frame.size);
        status = p2p_ring_put(ring, &frame);
        if (status == P2P_OK)
            fwrite(copy, 1, frame.size, file);
    }
    return status;
}

int main(int argc, char** argv) {
    FILE* file = argc == 3 ? fopen(argv[2], "wb") : NULL;
    if (!file) {
        fprintf(stderr, "usage: capture_c FRAMES WRITABLE-FILE\n");
        return 2;
    }

    p2p_peer* card = NULL;
    p2p_ring* ring = NULL;
    const p2p_ring_options options = {
        .size = sizeof options, .frame_size = FRAME_SIZE, .slots = SLOTS};
    p2p_status status = p2p_peer_open(NULL, &card);
    if (status == P2P_OK)
        status = p2p_ring_open(card, NULL, &options, &ring);
    if (status == P2P_OK)
        status = capture(ring, strtoull(argv[1], NULL, 10), file);
    if (status != P2P_OK)
        fprintf(stderr, "capture_c: %s\n",
                status == P2P_ERROR ? p2p_error_message() : "a frame was late or overwritten");
    p2p_ring_close(ring); // calls stop_card() before it frees anything
    p2p_peer_close(card);

    if (ferror(file) || fclose(file) != 0) {
        perror(argv[2]);
        return 1;
    }
    return status == P2P_OK ? 0 : 1;
}
