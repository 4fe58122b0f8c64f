/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The interface of amdgpu-dkms, version 2.0. */
#ifndef AMD_RDMA_H_
#define AMD_RDMA_H_

#include <linux/types.h>

#define AMD_RDMA_MAJOR 2
#define AMD_RDMA_MINOR 0

struct device;
struct pid;
struct sg_table;

struct amd_p2p_info {
	u64 va;
	u64 size;
	struct pid *pid;
	struct sg_table *pages;
	void *priv;
};

struct amd_rdma_interface {
	int (*get_pages)(u64 address, u64 length, struct pid *pid, struct device *dma_dev,
			 struct amd_p2p_info **amd_p2p_data,
			 void (*free_callback)(void *client_priv), void *client_priv);
	int (*put_pages)(struct amd_p2p_info **amd_p2p_data);
	int (*is_gpu_address)(u64 address, struct pid *pid);
	int (*get_page_size)(u64 address, u64 length, struct pid *pid, unsigned long *page_size);
};

int amdkfd_query_rdma_interface(const struct amd_rdma_interface **rdma);

#endif /* AMD_RDMA_H_ */
