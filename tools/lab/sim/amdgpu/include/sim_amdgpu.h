/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The extra DRM ioctls of the simulated amdgpu. Each identifies a buffer by its dma-buf.
 * docs/lab.md lists the simulator's module parameters.
 */
#ifndef _SIM_AMDGPU_H
#define _SIM_AMDGPU_H

#include <linux/ioctl.h>
#include <linux/types.h>

/*
 * Gives the buffer a GPU virtual address in the calling process, as KFD would, so that amd_rdma can
 * find it. Passing a dmabuf of -1, or closing the DRM file, removes the address.
 */
struct sim_amdgpu_address {
	__s32 dmabuf;
	__u32 reserved;
	__aligned_u64 gpu_address;
};

/* Reports a buffer's location. All fields but the first are outputs. */
struct sim_amdgpu_where {
	__s32 dmabuf;
	__u32 in_vram;
	__u32 pin_count;
};

/* Reads or writes a buffer as the GPU would, wherever it is and without moving it. */
struct sim_amdgpu_access {
	__s32 dmabuf;
	__u32 write;
	__aligned_u64 offset;
	__aligned_u64 length;
	__aligned_u64 data;
};

/* Driver ioctls start at 0x40, and amdgpu's end far below these. */
#define DRM_IOCTL_SIM_AMDGPU_ADDRESS _IOW('d', 0x70, struct sim_amdgpu_address)
#define DRM_IOCTL_SIM_AMDGPU_WHERE _IOWR('d', 0x71, struct sim_amdgpu_where)
#define DRM_IOCTL_SIM_AMDGPU_ACCESS _IOW('d', 0x72, struct sim_amdgpu_access)

#endif /* _SIM_AMDGPU_H */
