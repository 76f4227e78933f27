hetccl_test(topology hetccl_topology)
