# @package _global_
users: [spatter, elastic, saturation, defocus, gaussian_noise, brightness, gaussian_blur, jpeg, contrast, impulse_noise]
