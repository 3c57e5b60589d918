name: null # a UCR or UEA dataset
root: null # its folder; without one, aeon's bundled data or a download
path: null # instead, an unlabelled .npy file
