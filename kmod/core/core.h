/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Private declarations of gpup2p.ko. <uapi/linux/gpup2p.h> defines the terms peer, pin, marker,
 * window and route.
 *
 * Lock order, outermost first:
 *
 *   the card's device lock
 *   gpup2p_gate   Protects the lists of peers and backends, and the record of unbinds and
 *                 suspend. It is never held while a buffer is being pinned or unpinned, because
 *                 either can wait for a GPU. pending.c covers that time instead.
 *   peer->lock    Held to tear a pin down. The card driver's stop() callback runs under it.
 *   dma-buf reservation locks, pin->mmap_lock, accounts_lock, peer->arena.lock
 *
 * User memory is never accessed under any of these locks. The page fault handler takes only
 * pin->mmap_lock, and lookups by the card's driver take only the spinlock of peer->handles.
 * peer->watcher.lock is never taken under another lock.
 */
#ifndef GPUP2P_CORE_H
#define GPUP2P_CORE_H

#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/ratelimit.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "routes/route.h"

/* A pin's mmap offset is its handle shifted left by this many bits, which limits its length. */
#define GPUP2P_LENGTH_BITS 40
#define GPUP2P_MAX_LENGTH BIT_ULL(GPUP2P_LENGTH_BITS)
#define GPUP2P_MAX_HANDLE (BIT(22) - 1)

/* Even with interrupts, markers are polled: a write by the GPU and a loss of VRAM raise none. */
#define GPUP2P_SLOW_POLL_NS (20 * NSEC_PER_MSEC)

/* Backend IDs run from 1 to this number. */
#define GPUP2P_ROUTE_COUNT 3

enum gpup2p_peer_kind {
	GPUP2P_KIND_THIRD_PARTY,	/* the card's driver does not know about gpup2p */
	GPUP2P_KIND_STUB,		/* the card is bound to the driver in stub.c */
	GPUP2P_KIND_VENDOR,		/* the card's driver called gpup2p_peer_register() */
};

struct gpup2p_declared_window {
	struct gpup2p_segment range;
	bool by_root;
};

/* A range of the card's IOMMU address space that gpup2p has reserved from the DMA API. */
struct gpup2p_iova {
	u64 start;
	u64 size;
#ifdef HAVE_DMA_IOVA_MMIO
	struct dma_iova_state state;
#else
	phys_addr_t placeholder;
#endif
};

/* The bus addresses that gpup2p allocates for one card behind an IOMMU. */
struct gpup2p_arena {
	struct mutex lock;		/* protects the arena and its blocks */
	struct list_head blocks;	/* the block with the most recent release is last */
	u64 reserved;			/* total size of the blocks */
};

/* One allocation from an arena. */
struct gpup2p_span {
	struct list_head node;		/* in its block, in address order */
	struct gpup2p_block *block;	/* NULL if the span is not allocated */
	u64 start;
	u64 length;
	bool mmio;
};

/* The process that created a pin or caused an incident. */
struct gpup2p_process {
	struct pid *pid;
	kuid_t uid;
	char command[TASK_COMM_LEN];
};

/* The kernel's form of struct gpup2p_incident. */
struct gpup2p_event {
	time64_t time;
	enum gpup2p_reason reason;
	u32 flags;
	u32 revoked;
	struct gpup2p_process process;
};

/* The eventfd notifications of one card. watch.c explains the two lists. */
struct gpup2p_watcher {
	struct mutex lock;		/* also protects the watch lists of the card's pins */
	struct list_head busy;
	struct list_head idle;
	struct work_struct work;
	bool running;			/* the work item will scan again */
	wait_queue_head_t pause;	/* the work item sleeps here while it ignores interrupts */
	atomic_t losses;		/* advances when markers have been revoked or released */
};

/* A card for which memory can be pinned. */
struct gpup2p_peer {
	refcount_t refs;
	struct list_head node;		/* in gpup2p_peers until the card's driver is unbound */
	u64 serial;			/* increases along that list */
	struct pci_dev *pdev;
	enum gpup2p_peer_kind kind;
	struct gpup2p_peer_ops ops;
	void *data;

	struct miscdevice misc;
	char name[32];
	char nodename[32];
	enum gpup2p_reason closed;	/* why it has no device file, or 0; under either lock */

	struct mutex lock;		/* protects the fields from here to windows */
	struct list_head pins;		/* pins whose memory is still pinned */
	struct list_head lingering;	/* see GPUP2P_RELEASE_LINGER; oldest first */
	u32 lingering_count;
	u32 flags;			/* GPUP2P_ENABLE_* */
	bool stopped_all;		/* the stop callback has called gpup2p_peer_stopped_all() */
	bool stopped;			/* gpup2p has disabled its bus mastering */
	bool draining;			/* its driver is unbinding: unmap now, unpin afterwards */
	u64 pins_created;
	u64 pins_refused;
	u64 pins_revoked;
	u64 stops;
	u32 event_count;
	struct gpup2p_event events[GPUP2P_MAX_INCIDENTS];	/* oldest first */
	u32 window_count;
	struct gpup2p_declared_window windows[GPUP2P_MAX_WINDOWS];

	struct xarray handles;		/* pins that are not yet both released and unpinned */
	u32 next_handle;
	struct gpup2p_arena arena;
	struct ratelimit_state log_limit;

	wait_queue_head_t waiters;
	atomic_t wakes;			/* number of gpup2p_peer_wake() calls */
	struct gpup2p_watcher watcher;
};

/* An open device file of a card. */
struct gpup2p_file {
	struct gpup2p_peer *peer;
	struct address_space *mapping;
	struct list_head pins;		/* pins not yet released; under peer->lock */
};

/*
 * The teardown operations of one kind of memory: VRAM, host memory or a window. Each is called
 * once, in this order. unmap may be NULL.
 */
struct gpup2p_backing {
	void (*unmap)(struct gpup2p_pin *pin);
	void (*free)(struct gpup2p_pin *pin);
};

enum gpup2p_pin_state {
	GPUP2P_PIN_NEW,			/* being set up; not yet in peer->pins */
	GPUP2P_PIN_LIVE,		/* pinned, and mapped for the card */
	GPUP2P_PIN_UNMAPPED,		/* unmapped, but still pinned while peer->draining */
	GPUP2P_PIN_GONE,		/* unpinned, or in peer->lingering */
};

struct gpup2p_pin {
	refcount_t refs;
	struct gpup2p_peer *peer;
	struct work_struct work;	/* tears the pin down for callers that cannot sleep */

	/* Constant once the pin is live */
	u32 handle;
	enum gpup2p_placement placement;
	enum gpup2p_caching caching;
	enum gpup2p_route_id route_id;
	u32 traits;
	u32 page_offset;
	u64 length;
	struct gpup2p_ranges bus;	/* bus addresses of exactly the requested bytes */
	struct sg_table sgt;		/* the same addresses, for gpup2p_pin_sgt() */
	struct gpup2p_pci_address gpu_name;
	struct gpup2p_process creator;
	u64 canary;

	/* Protected by peer->lock */
	enum gpup2p_pin_state state;
	struct list_head peer_node;
	struct list_head file_node;
	struct list_head sweep_node;	/* while a sweep is about to revoke it */
	struct list_head dependents;	/* the markers that are revoked with it */
	struct list_head dependencies;	/* for a marker, the pins with which it is revoked */
	bool spared;			/* GPUP2P_IOC_STOP is running, and must not revoke it */
	bool asked;			/* that ioctl has already stopped DMA to it */
	bool linger;			/* it was released with GPUP2P_RELEASE_LINGER */
	struct gpup2p_file *file;	/* NULL once released; may be compared without the lock */

	struct list_head pending_node;	/* see pending.c */
	u32 revoked;			/* the first reason for revoking it, or 0; set by cmpxchg */
	atomic_t holds;			/* references held by the card's driver */

	struct gpup2p_account *account;
	u64 charged;

	const struct gpup2p_backing *backing;
	struct gpup2p_claim claim;	/* length and phys are valid for every kind of memory */
	const struct gpup2p_route *route;
	struct gpup2p_span span;	/* its bus addresses, if an IOMMU translates them */
	dma_addr_t *mapped;		/* otherwise, the DMA address of each range in claim.phys */
	u32 mapped_count;
	struct page **pages;		/* host memory */
	struct sg_table host_sgt;
	void __iomem *window;

	struct mutex mmap_lock;		/* serializes page faults with gpup2p_mmap_revoke() */
	struct address_space *mapping;	/* NULL once CPU access has been revoked */
	struct page *dummy;

	spinlock_t marker_lock;		/* keeps a marker or credit mapped; IRQ-safe */
	void __iomem *marker;
	u32 last_value;			/* under marker_lock, like changed_at */
	u64 changed_at;			/* when a read last found a new value, or 0 */
	struct list_head watches;
};

/*
 * The state of one ioctl call. A handler that creates a pin stores it in @made. The dispatcher
 * publishes the pin's handle only after it has copied the result to user space. It likewise
 * installs @exported as the file descriptor @exported_fd, which the handler has reserved.
 */
struct gpup2p_call {
	struct gpup2p_file *file;
	void *arg;
	struct gpup2p_refusal why;
	struct gpup2p_pin *made;
	struct file *exported;
	int exported_fd;
};

/* The dispatcher's buffer. GPUP2P_IOCTL() fails to compile for an argument that does not fit. */
union gpup2p_argument {
	struct gpup2p_header header;
	struct gpup2p_enable enable;
	struct gpup2p_disable disable;
	struct gpup2p_peer_info peer_info;
	struct gpup2p_pin_vram pin_vram;
	struct gpup2p_alloc_host alloc_host;
	struct gpup2p_open_window open_window;
	struct gpup2p_pin_info pin_info;
	struct gpup2p_wait wait;
	struct gpup2p_wake wake;
	struct gpup2p_release release;
	struct gpup2p_stop stop;
	struct gpup2p_restart restart;
	struct gpup2p_peer_status peer_status;
	struct gpup2p_depend depend;
	struct gpup2p_export export;
};

struct gpup2p_ioctl {
	unsigned int command;
	u32 size;
	u32 min_size;
	int (*handler)(struct gpup2p_call *call);
};

#define GPUP2P_IOCTL(_command, _type, _last, _handler) { \
	.command = _command, \
	.size = sizeof(struct _type) + \
		BUILD_BUG_ON_ZERO(sizeof(struct _type) > sizeof(union gpup2p_argument)), \
	.min_size = offsetofend(struct _type, _last), \
	.handler = _handler, \
}

#define gpup2p_for_each_range(ranges, range) \
	for (range = (ranges)->at; range != (ranges)->at + (ranges)->count; range++)

/* Holds a reference to each peer in turn, but no lock. The body must not leave the loop. */
#define gpup2p_for_each_peer(peer) \
	for (peer = gpup2p_peer_next(NULL); peer; peer = gpup2p_peer_next(peer))

/* The sections below follow the layer order in Kbuild: a file uses only the sections above it. */

/* reason.c: routes/route.h declares its functions. */

/* ranges.c */
int gpup2p_ranges_to_sgt(const struct gpup2p_ranges *ranges, struct sg_table *sgt, u32 longest);
void gpup2p_ranges_free(struct gpup2p_ranges *ranges);

/* gpu_drivers.c */
bool gpup2p_exporter_may_move(const struct module *exporter);

/* device.c */
struct gpup2p_pci_address gpup2p_pci_address(const struct pci_dev *pdev);
struct iommu_domain *gpup2p_dma_domain(struct pci_dev *pdev);
u64 gpup2p_dma_limit(struct pci_dev *pdev);
bool gpup2p_is_bus_master(struct pci_dev *pdev);
bool gpup2p_flush_lazy_iotlb(struct pci_dev *pdev);

/* caching.c */
int gpup2p_set_caching(struct page **pages, unsigned long count, enum gpup2p_caching caching);

/* stub.c */
extern struct pci_driver gpup2p_stub;
int gpup2p_stub_bind(struct pci_dev *pdev);

/* gate.c */
extern struct rw_semaphore gpup2p_gate;
extern bool gpup2p_suspending;
const struct pci_driver *gpup2p_driver_of(const struct pci_dev *pdev);
void gpup2p_unbind_begin(const struct pci_dev *pdev);
void gpup2p_unbind_end(const struct pci_dev *pdev);
void gpup2p_gate_exit(void);

/* iova.c */
int gpup2p_iova_reserve(struct pci_dev *pdev, struct gpup2p_iova *iova, u64 size);
int gpup2p_iova_free(struct pci_dev *pdev, struct gpup2p_iova *iova);
int gpup2p_iova_link(struct pci_dev *pdev, struct gpup2p_iova *iova, const struct gpup2p_span *span,
		     const struct gpup2p_ranges *phys);
void gpup2p_iova_unlink(struct pci_dev *pdev, struct gpup2p_iova *iova,
			const struct gpup2p_span *span, u64 length);

/* arena.c */
int gpup2p_arena_map(struct gpup2p_arena *arena, struct pci_dev *pdev, struct gpup2p_span *span,
		     const struct gpup2p_ranges *phys);
void gpup2p_arena_unmap(struct gpup2p_arena *arena, struct pci_dev *pdev, struct gpup2p_span *span);
void gpup2p_arena_trim(struct gpup2p_arena *arena, struct pci_dev *pdev);

/* dummy_page.c */
struct page *gpup2p_dummy_page(struct gpup2p_pin *pin);
void gpup2p_dummy_page_free(struct gpup2p_pin *pin);

/* peer_state.c */
void gpup2p_peer_put(struct gpup2p_peer *peer);
bool gpup2p_peer_is_stopped(struct gpup2p_peer *peer);
void gpup2p_peer_announce_loss(struct gpup2p_peer *peer);

/* pin_state.c */
extern struct workqueue_struct *gpup2p_wq;
struct gpup2p_pin *gpup2p_pin_find(struct gpup2p_file *file, u32 handle);
bool gpup2p_pin_is_callers(const struct gpup2p_pin *pin);
struct gpup2p_pin *gpup2p_pin_find_locked(struct gpup2p_file *file, u32 handle);
bool gpup2p_pin_is_dma_target(const struct gpup2p_pin *pin);
void gpup2p_pin_unref(struct gpup2p_pin *pin);
enum gpup2p_reason gpup2p_pin_error(const struct gpup2p_pin *pin);
void gpup2p_pin_mark_revoked(struct gpup2p_pin *pin, enum gpup2p_reason reason);
void gpup2p_pin_schedule(struct gpup2p_pin *pin);

/* pending.c */
void gpup2p_pending_begin(struct gpup2p_pin *pin);
void gpup2p_pending_end(struct gpup2p_pin *pin);
bool gpup2p_pending_exists(const struct gpup2p_peer *peer);
void gpup2p_pending_cancel(const struct gpup2p_peer *peer, const struct pci_dev *gpu,
			   enum gpup2p_reason reason);

/* report.c */
struct gpup2p_process gpup2p_current_process(void);
void gpup2p_report_event(struct gpup2p_peer *peer, const struct gpup2p_event *event);
void gpup2p_report_restart(struct gpup2p_peer *peer);
int gpup2p_ioctl_peer_status(struct gpup2p_call *call);

/* account.c */
int gpup2p_account_charge(struct gpup2p_pin *pin, struct gpup2p_refusal *why);
void gpup2p_account_uncharge_bytes(struct gpup2p_pin *pin);
void gpup2p_account_put(struct gpup2p_pin *pin);
int gpup2p_account_add_dependency(struct gpup2p_pin *marker, struct gpup2p_refusal *why);
void gpup2p_account_remove_dependency(struct gpup2p_pin *marker);

/* placement.c */
int gpup2p_check_reach(const struct gpup2p_route *route, const struct gpup2p_claim *claim,
		       struct gpup2p_refusal *why);
int gpup2p_check_placement(struct gpup2p_pin *pin, bool *routed, struct gpup2p_refusal *why);

/* map.c */
int gpup2p_check_mask(const struct gpup2p_claim *claim, struct gpup2p_refusal *why);
int gpup2p_map_translated(struct gpup2p_pin *pin);
int gpup2p_map(struct gpup2p_pin *pin, bool routed, struct gpup2p_refusal *why);
void gpup2p_unmap(struct gpup2p_pin *pin);

/* marker.c */
int gpup2p_marker_init(struct gpup2p_pin *pin, struct gpup2p_refusal *why);
void gpup2p_marker_exit(struct gpup2p_pin *pin);
int gpup2p_marker_test(struct gpup2p_pin *pin, u32 from, u32 count, u32 *value);
int gpup2p_marker_sleep(struct gpup2p_peer *peer, int wakes, u64 waited_ns, u64 max_ns);

/* mmap.c */
int gpup2p_mmap(struct file *filp, struct vm_area_struct *vma);
void gpup2p_mmap_revoke(struct gpup2p_pin *pin);

/* claim.c: routes/route.h declares its functions. */

/* routes/dmabuf.c */
extern const struct gpup2p_route gpup2p_dmabuf_route;

/* route_table.c */
extern const enum gpup2p_route_id gpup2p_route_order[];
const struct gpup2p_route *gpup2p_route_get(enum gpup2p_route_id id);
u32 gpup2p_routes_available(void);

/* depend.c */
struct gpup2p_pin *gpup2p_take_dependent(struct gpup2p_pin *pin);
void gpup2p_drop_dependencies(struct gpup2p_pin *pin);
int gpup2p_ioctl_depend(struct gpup2p_call *call);

/* retire.c */
void gpup2p_pin_detach(struct gpup2p_pin *pin);
void gpup2p_pin_retire(struct gpup2p_pin *pin);
void gpup2p_peer_drop_mappings(struct gpup2p_peer *peer);

/* revoke.c */
void gpup2p_revoke(struct gpup2p_peer *peer, const struct pci_dev *gpu, enum gpup2p_reason reason);
void gpup2p_stop_pins(struct gpup2p_file *file, const u32 *handles, u32 count);
bool gpup2p_pin_release(struct gpup2p_pin *pin, u32 flags);
void gpup2p_release_file(struct gpup2p_file *file);
void gpup2p_pin_work(struct work_struct *work);

/* pin.c */
typedef int gpup2p_fill_fn(struct gpup2p_pin *pin, struct gpup2p_call *call);
struct gpup2p_pin *gpup2p_pin_alloc(struct gpup2p_call *call, enum gpup2p_placement placement,
				    u32 flags, u64 start, u64 length);
int gpup2p_pin_make(struct gpup2p_pin *pin, struct gpup2p_call *call, gpup2p_fill_fn *fill);
void gpup2p_pin_publish(struct gpup2p_pin *pin);

/* watch.c */
int gpup2p_watch_add(struct gpup2p_pin *pin, const struct gpup2p_wait *wait,
		     struct gpup2p_refusal *why);
void gpup2p_watcher_init(struct gpup2p_watcher *watcher);

/* wait.c */
int gpup2p_ioctl_wait(struct gpup2p_call *call);

/* stop.c */
int gpup2p_ioctl_stop(struct gpup2p_call *call);
int gpup2p_ioctl_restart(struct gpup2p_call *call);

/* host.c */
int gpup2p_ioctl_alloc_host(struct gpup2p_call *call);

/* vram.c */
int gpup2p_ioctl_pin_vram(struct gpup2p_call *call);
int gpup2p_ioctl_export(struct gpup2p_call *call);

/* window.c */
bool gpup2p_window_is_valid(struct pci_dev *pdev, const struct gpup2p_window *window);
int gpup2p_windows_declare(struct gpup2p_peer *peer, const struct gpup2p_window *windows, u32 count,
			   bool by_root);
void gpup2p_windows_withdraw(struct gpup2p_peer *peer);
int gpup2p_ioctl_open_window(struct gpup2p_call *call);

/* ioctl.c */
long gpup2p_dispatch(const struct gpup2p_ioctl *table, struct gpup2p_file *file,
		     unsigned int command, unsigned long user);

/* file.c */
extern const struct file_operations gpup2p_fops;

/* peer.c */
int gpup2p_peer_check(struct pci_dev *pdev, struct gpup2p_refusal *why);
struct gpup2p_peer *gpup2p_peer_find(const struct pci_dev *pdev);
struct gpup2p_peer *gpup2p_peer_get(const struct pci_dev *pdev);
struct gpup2p_peer *gpup2p_peer_next(struct gpup2p_peer *previous);
struct gpup2p_peer *gpup2p_peer_create(struct pci_dev *pdev, enum gpup2p_peer_kind kind);
int gpup2p_peer_open(struct gpup2p_peer *peer);
enum gpup2p_reason gpup2p_peer_close(struct gpup2p_peer *peer, enum gpup2p_reason reason,
				     bool force);
void gpup2p_peer_remove(struct gpup2p_peer *peer);
void gpup2p_peer_discard(struct gpup2p_peer *peer);

/* control.c */
int gpup2p_control_init(void);
void gpup2p_control_exit(void);

/* events.c */
int gpup2p_events_init(void);
void gpup2p_events_exit(void);

/* vendor.c: <linux/gpup2p.h> declares its functions. */

#endif
