hetccl_test(huge hetccl_test_support)
