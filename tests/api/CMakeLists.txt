hetccl_test(api hetccl_test_support hetccl-mock)
