/* SPDX-License-Identifier: GPL-2.0-only */
/* Tracepoints. docs/troubleshooting.md describes them, and peer/incidents.c defines them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM gpup2p

#if !defined(GPUP2P_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define GPUP2P_TRACE_H

#include <linux/tracepoint.h>

#include "core/peer/peer.h"
#include "core/pin/pin.h"

DECLARE_EVENT_CLASS(gpup2p_pin_class,
	TP_PROTO(const struct gpup2p_pin *pin, u32 reason),
	TP_ARGS(pin, reason),
	TP_STRUCT__entry(
		__array(char, peer, 16)
		__field(u64, address)
		__field(u64, length)
		__field(u32, handle)
		__field(u32, reason)
		__field(pid_t, owner)
	),
	TP_fast_assign(
		strscpy(__entry->peer, pci_name(pin->peer->pdev), sizeof(__entry->peer));
		__entry->address = pin->bus.count ? pin->bus.at->address : 0;
		__entry->length = pin->length;
		__entry->handle = pin->handle;
		__entry->reason = reason;
		__entry->owner = pid_nr(pin->creator.pid);
	),
	TP_printk("peer=%s handle=%u address=%#llx length=%llu owner=%d reason=%u", __entry->peer,
		  __entry->handle, __entry->address, __entry->length, __entry->owner,
		  __entry->reason)
);

DEFINE_EVENT(gpup2p_pin_class, gpup2p_pin,
	TP_PROTO(const struct gpup2p_pin *pin, u32 reason),
	TP_ARGS(pin, reason)
);

DEFINE_EVENT(gpup2p_pin_class, gpup2p_release,
	TP_PROTO(const struct gpup2p_pin *pin, u32 reason),
	TP_ARGS(pin, reason)
);

DEFINE_EVENT(gpup2p_pin_class, gpup2p_revoke,
	TP_PROTO(const struct gpup2p_pin *pin, u32 reason),
	TP_ARGS(pin, reason)
);

TRACE_EVENT(gpup2p_incident,
	TP_PROTO(const struct gpup2p_peer *peer, const struct gpup2p_event *event),
	TP_ARGS(peer, event),
	TP_STRUCT__entry(
		__array(char, peer, 16)
		__field(u32, reason)
		__field(u32, flags)
		__field(u32, revoked)
		__field(pid_t, process)
	),
	TP_fast_assign(
		strscpy(__entry->peer, pci_name(peer->pdev), sizeof(__entry->peer));
		__entry->reason = event->reason;
		__entry->flags = event->flags;
		__entry->revoked = event->revoked;
		__entry->process = pid_nr(event->process.pid);
	),
	TP_printk("peer=%s reason=%u flags=%#x revoked=%u process=%d", __entry->peer,
		  __entry->reason, __entry->flags, __entry->revoked, __entry->process)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
