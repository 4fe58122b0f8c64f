// SPDX-License-Identifier: MIT
// Captures frames into VRAM from C, and saves them to a file.
#include <p2p/p2p.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FRAME_SIZE = 1 << 20 };
static const uint64_t timeout = UINT64_C(60000000000);

// Write these to your card's registers. This example prints them for another program to use.
static void start_card(const p2p_ring_info* info) {
    printf("%#" PRIx64 " %#" PRIx64, info->marker_address, info->credit_address);
    for (uint32_t i = 0; i < info->slots; ++i)
        printf(" %#" PRIx64, info->slot_addresses[i]);
    printf("\n");
    fflush(stdout);
}

static p2p_status capture(p2p_ring* ring, uint64_t frames, FILE* file) {
    static char copy[FRAME_SIZE];
    p2p_ring_info info;
    p2p_status status = p2p_ring_describe(ring, &info);
    if (status == P2P_OK)
        start_card(&info);
    for (uint64_t n = 0; n < frames && status == P2P_OK; ++n) {
        p2p_frame frame;
        status = p2p_ring_next(ring, timeout, &frame);
        if (status != P2P_OK)
            break;
        p2p_copy_from_mapping(copy, frame.data, frame.size);
        status = p2p_ring_put(ring, &frame);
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
    const p2p_ring_options options = {.size = sizeof options, .frame_size = FRAME_SIZE};
    p2p_status status = p2p_peer_open(NULL, &card);
    if (status == P2P_OK)
        status = p2p_ring_open(card, NULL, &options, &ring);
    if (status == P2P_OK)
        status = capture(ring, strtoull(argv[1], NULL, 10), file);
    if (status != P2P_OK)
        fprintf(stderr, "capture_c: %s\n",
                status == P2P_ERROR ? p2p_error_message() : "a frame was late or overwritten");
    // Close only if the card's DMA has stopped. After a failure, abort, so that gpup2p stops it.
    if (status == P2P_OK)
        p2p_ring_close(ring);
    else
        p2p_ring_abort(ring);
    p2p_peer_close(card);

    if (ferror(file) || fclose(file) != 0) {
        perror(argv[2]);
        return 1;
    }
    return status == P2P_OK ? 0 : 1;
}
