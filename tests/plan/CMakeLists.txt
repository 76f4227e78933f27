hetccl_test(plan hetccl_algorithms)
